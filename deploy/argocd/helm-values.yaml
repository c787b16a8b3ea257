# The components sidecar and refresh, as values for Argo CD's Helm chart.
# Helm replaces lists: if your own values have any of these, merge them by hand.
repoServer:
  # Only the sidecar gets the token. Builds and plugins run in the other containers.
  automountServiceAccountToken: false
  serviceAccount:
    name: argocd-repo-server

  initContainers:
    - name: kremote-install
      image: &image kremote # Your image goes here.
      args: [install, /kremote]
      resources:
        requests: {cpu: 10m, memory: 32Mi}
        limits: {memory: 256Mi}
      securityContext: &restricted
        runAsNonRoot: true
        readOnlyRootFilesystem: true
        allowPrivilegeEscalation: false
        capabilities: {drop: [ALL]}
        seccompProfile: {type: RuntimeDefault}
      volumeMounts:
        - {name: kremote-bin, mountPath: /kremote}

  env:
    - {name: KUSTOMIZE_REMOTE_PROXY, value: "unix:///var/run/kremote/kremote.sock"}
    - {name: KUSTOMIZE_REMOTE_CACHE_DIR, value: /var/cache/kremote}

  volumeMounts:
    - {name: kremote-bin, mountPath: /usr/local/bin/kustomize, subPath: kustomize, readOnly: true}
    - {name: kremote-bin, mountPath: /usr/local/bin/kremote, subPath: kremote, readOnly: true}
    - {name: kremote-bin, mountPath: /usr/local/bin/fetchcheck, subPath: fetchcheck, readOnly: true}
    - {name: kremote-socket, mountPath: /var/run/kremote, readOnly: true}
    - {name: kremote-cache, mountPath: /var/cache/kremote}

  extraContainers:
    - name: kremote
      image: *image
      args:
        - serve
        - --listen=unix:///var/run/kremote/kremote.sock
        - --health-listen=:8089
      env:
        - {name: KUSTOMIZE_REMOTE_ARGOCD_REFRESH, value: "true"}
        - {name: KUSTOMIZE_REMOTE_ARGOCD_CONFIGMAP, value: kremote-applications}
        - {name: KUSTOMIZE_REMOTE_TOKEN_FILE, value: /var/run/secrets/kubernetes.io/serviceaccount/token}
        - {name: KUSTOMIZE_REMOTE_PROXY, value: "unix:///var/run/kremote/kremote.sock"}
        - {name: KUSTOMIZE_REMOTE_CACHE_DIR, value: /var/cache/kremote}
        - {name: GOMEMLIMIT, value: 768MiB}
      ports:
        - {name: kremote-metrics, containerPort: 8089}
      readinessProbe:
        httpGet: {path: /healthz, port: kremote-metrics}
        periodSeconds: 5
        timeoutSeconds: 5
        failureThreshold: 12
      livenessProbe:
        httpGet: {path: /healthz, port: kremote-metrics}
        periodSeconds: 10
        timeoutSeconds: 5
      resources:
        requests: {cpu: 50m, memory: 64Mi}
        limits: {memory: 1Gi}
      securityContext: *restricted
      volumeMounts:
        - {name: kremote-account, mountPath: /var/run/secrets/kubernetes.io/serviceaccount, readOnly: true}
        - {name: kremote-socket, mountPath: /var/run/kremote}
        - {name: kremote-cache, mountPath: /var/cache/kremote}
        - {name: kremote-tmp, mountPath: /tmp}

  volumes:
    - name: kremote-account
      projected:
        sources:
          - serviceAccountToken: {path: token, expirationSeconds: 3600}
          - configMap:
              name: kube-root-ca.crt
              items: [{key: ca.crt, path: ca.crt}]
          - downwardAPI:
              items: [{path: namespace, fieldRef: {fieldPath: metadata.namespace}}]
    - {name: kremote-bin, emptyDir: {}}
    - {name: kremote-socket, emptyDir: {}}
    - {name: kremote-cache, emptyDir: {}}
    - {name: kremote-tmp, emptyDir: {}}

extraObjects:
  # The sidecars keep the list of applications here, so that it outlives a pod.
  - apiVersion: v1
    kind: ConfigMap
    metadata:
      name: kremote-applications
  - apiVersion: rbac.authorization.k8s.io/v1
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
  - apiVersion: rbac.authorization.k8s.io/v1
    kind: RoleBinding
    metadata:
      name: kremote-refresh
    roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: kremote-refresh}
    subjects:
      - {kind: ServiceAccount, name: argocd-repo-server}
  # RBAC cannot grant less than a patch of the whole Application, which could deploy anything.
  # This narrows it to the refresh annotation. It needs Kubernetes 1.30.
  - apiVersion: admissionregistration.k8s.io/v1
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
  - apiVersion: admissionregistration.k8s.io/v1
    kind: ValidatingAdmissionPolicyBinding
    metadata:
      name: kremote-refresh-only
    spec:
      policyName: kremote-refresh-only
      validationActions: [Deny]
