apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: kremote
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: kremote}
  policyTypes: [Ingress, Egress]
  ingress:
    - from:
        - namespaceSelector:
            matchLabels: {kremote-client: "true"}
      ports: [{port: 8443}]
    - from: [{namespaceSelector: {}}]
      ports: [{port: 8089}]
  egress:
    - ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]
    - to:
        - ipBlock: {cidr: 0.0.0.0/0, except: [169.254.0.0/16]}
        - ipBlock: {cidr: "::/0", except: ["fe80::/10"]}
      ports: [{port: 443}]
