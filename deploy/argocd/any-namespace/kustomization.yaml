# Extends ../refresh to Applications outside Argo CD's own namespace.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component

resources:
  - permissions.yaml
