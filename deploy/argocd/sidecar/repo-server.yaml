apiVersion: apps/v1
kind: Deployment
metadata:
  name: argocd-repo-server
spec:
  template:
    spec:
      initContainers:
        - name: kremote-install
          image: kremote
          args: [install, /kremote]
          resources:
            requests: {cpu: 10m, memory: 32Mi}
            limits: {memory: 256Mi}
          securityContext:
            runAsNonRoot: true
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
          volumeMounts:
            - {name: kremote-bin, mountPath: /kremote}
      containers:
        - name: argocd-repo-server
          env:
            - {name: KUSTOMIZE_REMOTE_PROXY, value: "unix:///var/run/kremote/kremote.sock"}
            - {name: KUSTOMIZE_REMOTE_CACHE_DIR, value: /var/cache/kremote}
          volumeMounts:
            - {name: kremote-bin, mountPath: /usr/local/bin/kustomize, subPath: kustomize, readOnly: true}
            - {name: kremote-bin, mountPath: /usr/local/bin/kremote, subPath: kremote, readOnly: true}
            - {name: kremote-bin, mountPath: /usr/local/bin/fetchcheck, subPath: fetchcheck, readOnly: true}
            - {name: kremote-socket, mountPath: /var/run/kremote, readOnly: true}
            - {name: kremote-cache, mountPath: /var/cache/kremote}
        - name: kremote
          image: kremote
          args:
            - serve
            - --listen=unix:///var/run/kremote/kremote.sock
            - --health-listen=:8089
          env:
            - {name: KUSTOMIZE_REMOTE_PROXY, value: "unix:///var/run/kremote/kremote.sock"} # For kremote status.
            - {name: KUSTOMIZE_REMOTE_CACHE_DIR, value: /var/cache/kremote}
            - {name: GOMEMLIMIT, value: 768MiB}
          ports:
            - {name: kremote-metrics, containerPort: 8089}
          # A build that finds no sidecar still succeeds, but goes unreported. So a new pod waits for it.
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
          securityContext:
            runAsNonRoot: true
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
          volumeMounts:
            - {name: kremote-socket, mountPath: /var/run/kremote}
            - {name: kremote-cache, mountPath: /var/cache/kremote}
            - {name: kremote-tmp, mountPath: /tmp}
      volumes:
        - {name: kremote-bin, emptyDir: {}}
        - {name: kremote-socket, emptyDir: {}}
        # No sizeLimit: passing one evicts the pod. kremote keeps the cache under 2 GiB itself.
        - {name: kremote-cache, emptyDir: {}}
        - {name: kremote-tmp, emptyDir: {}}
