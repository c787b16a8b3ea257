# Lets the sidecar refresh an application when one of its remote bases moves. List it after ../sidecar.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component

resources:
  - permissions.yaml
  - policy.yaml

patches:
  - path: repo-server.yaml
