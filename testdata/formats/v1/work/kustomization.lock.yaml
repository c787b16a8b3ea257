# Written by kremote lock. To move a pin, run kremote lock --update.
version: 1
remotes:
  - entry: http://127.0.0.1:33547/files/a.tar.gz//base
    sha256: c25f362fba46204ee9082184a2b4b699b8a3a23b195cf1e784ac88bed7083cdd
  - entry: http://127.0.0.1:33547/files/a.yaml
    sha256: 2a666a4165c93305ca0a9997c550b4aa999fa9d50fecfc19336cd2d010851128
  - entry: http://127.0.0.1:33547/org/app//base?ref=main
    repo: http://127.0.0.1:33547/org/app
    ref: main
    path: base
    commit: ca2588d1cb28c92d141637363160a1f2b5c18a12
  - entry: http://127.0.0.1:33547/org/nested//?ref=main
    repo: http://127.0.0.1:33547/org/nested
    ref: main
    commit: 9687a12d7d505dca253aa2d255c9e178a95776ea
  - entry: oci://127.0.0.1:33547/org/artifact:v1//base
    sha256: a6b15ad0f5fb2baba98915120c71afca7fe31d7ad6bd1e9ae374109ab2952a8c
