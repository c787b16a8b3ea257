# The sidecars keep the list of applications here, so that it outlives a pod.
apiVersion: v1
kind: ConfigMap
metadata:
  name: kremote-applications
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: kremote-refresh
rules:
  - apiGroups: [argoproj.io]
    resources: [applications]
    verbs: [get, patch]
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [kremote-applications]
    verbs: [get, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: kremote-refresh
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: kremote-refresh}
subjects:
  - {kind: ServiceAccount, name: argocd-repo-server}
