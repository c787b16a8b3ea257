resources:
- http://127.0.0.1:33547/org/app//base?ref=main
- http://127.0.0.1:33547/files/a.yaml
- http://127.0.0.1:33547/files/a.tar.gz//base
- oci://127.0.0.1:33547/org/artifact:v1//base
