apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kremote-refresh
rules:
  - apiGroups: [argoproj.io]
    resources: [applications]
    verbs: [get, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: kremote-refresh
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: kremote-refresh}
subjects:
  # kustomize fills in the namespace from the overlay's.
  - {kind: ServiceAccount, name: argocd-repo-server}
