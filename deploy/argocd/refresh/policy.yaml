# RBAC cannot grant less than a patch of the whole Application, which could deploy anything.
# This narrows it to the refresh annotation. It needs Kubernetes 1.30.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: kremote-refresh-only
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [argoproj.io]
        apiVersions: ["*"]
        operations: [UPDATE]
        resources: [applications]
  matchConditions:
    - name: repo-server
      expression: request.userInfo.username.matches('^system:serviceaccount:[^:]+:argocd-repo-server$')
  variables:
    - {name: before, expression: "oldObject.metadata.?annotations.orValue({})"}
    - {name: after, expression: "object.metadata.?annotations.orValue({})"}
  validations:
    - message: the repo server may change only the annotation argocd.argoproj.io/refresh
      expression: >-
        ['spec', 'operation', 'status'].all(field, dyn(object)[?field] == dyn(oldObject)[?field]) &&
        ['labels', 'finalizers', 'ownerReferences'].all(field, dyn(object.metadata)[?field] == dyn(oldObject.metadata)[?field]) &&
        variables.before.all(key, key in variables.after) &&
        variables.after.all(key, key == 'argocd.argoproj.io/refresh' || variables.before[?key] == variables.after[?key])
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: kremote-refresh-only
spec:
  policyName: kremote-refresh-only
  validationActions: [Deny]
