# Makes argocd-repo-server build with kremote. It grants no permission.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component

patches:
  - path: repo-server.yaml
  - target: {kind: NetworkPolicy, name: argocd-repo-server-network-policy}
    patch: |-
      - op: add
        path: /spec/ingress/-
        value:
          from: [{namespaceSelector: {}}]
          ports: [{port: 8089}]
