apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: kremote
spec:
  serviceName: kremote
  replicas: 1
  template:
    spec:
      automountServiceAccountToken: false
      securityContext:
        fsGroup: 999
        fsGroupChangePolicy: OnRootMismatch
      containers:
        - name: kremote
          image: kremote
          args:
            - serve
            - --listen=:8443
            - --health-listen=:8089
            - --tls-cert=/etc/kremote/tls/tls.crt
            - --tls-key=/etc/kremote/tls/tls.key
            - --token-file=/etc/kremote/token/token
            - --cache-dir=/var/cache/kremote
            - --max-size=16GiB
          env:
            - {name: KUSTOMIZE_REMOTE_ALLOW_ORIGIN, value: "github.com,*.githubusercontent.com,gitlab.com"}
            - {name: GOMEMLIMIT, value: 1536MiB}
          ports:
            - {name: https, containerPort: 8443}
            - {name: kremote-metrics, containerPort: 8089}
          readinessProbe:
            httpGet: {path: /readyz, port: kremote-metrics}
            periodSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: kremote-metrics}
            periodSeconds: 10
            timeoutSeconds: 5
          resources:
            requests: {cpu: 250m, memory: 256Mi}
            limits: {memory: 2Gi}
          securityContext:
            runAsNonRoot: true
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
          volumeMounts:
            - {name: cache, mountPath: /var/cache/kremote}
            - {name: tmp, mountPath: /tmp}
            - {name: tls, mountPath: /etc/kremote/tls, readOnly: true}
            - {name: token, mountPath: /etc/kremote/token, readOnly: true}
      volumes:
        - {name: tmp, emptyDir: {}}
        - {name: tls, secret: {secretName: kremote-tls}}
        - {name: token, secret: {secretName: kremote-token}}
  volumeClaimTemplates:
    - metadata:
        name: cache
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 20Gi}
