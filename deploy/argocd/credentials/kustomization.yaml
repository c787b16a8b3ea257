# Gives the sidecar the Secret kremote-credentials, with which it watches private bases. No build can use them.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component

patches:
  - patch: |-
      apiVersion: apps/v1
      kind: Deployment
      metadata:
        name: argocd-repo-server
      spec:
        template:
          spec:
            containers:
              - name: argocd-repo-server
              - name: kremote
                env:
                  - {name: KUSTOMIZE_REMOTE_CREDENTIALS_FILE, value: /etc/kremote/credentials}
                volumeMounts:
                  - {name: kremote-credentials, mountPath: /etc/kremote, readOnly: true}
            volumes:
              - {name: kremote-credentials, secret: {secretName: kremote-credentials}}
