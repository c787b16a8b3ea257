# One daemon for a CI fleet. It needs the Secrets kremote-token and kremote-tls: see docs/ci.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

labels:
  - pairs: {app.kubernetes.io/name: kremote}
    includeSelectors: true

resources:
  - statefulset.yaml
  - service.yaml
  - networkpolicy.yaml
