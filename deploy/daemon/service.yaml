apiVersion: v1
kind: Service
metadata:
  name: kremote
spec:
  ports:
    - {name: https, port: 443, targetPort: https}
