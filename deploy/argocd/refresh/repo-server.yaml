apiVersion: apps/v1
kind: Deployment
metadata:
  name: argocd-repo-server
spec:
  template:
    spec:
      # Only the sidecar gets the token. Builds and plugins run in the other containers.
      automountServiceAccountToken: false
      containers:
        - name: argocd-repo-server # Named so that it stays the first, which kubectl picks by default.
        - name: kremote
          env:
            - {name: KUSTOMIZE_REMOTE_ARGOCD_REFRESH, value: "true"}
            - {name: KUSTOMIZE_REMOTE_ARGOCD_CONFIGMAP, value: kremote-applications}
            # A secret that only this container has, so that only here kremote status names private remotes.
            - {name: KUSTOMIZE_REMOTE_TOKEN_FILE, value: /var/run/secrets/kubernetes.io/serviceaccount/token}
          volumeMounts:
            - {name: kremote-account, mountPath: /var/run/secrets/kubernetes.io/serviceaccount, readOnly: true}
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
