# Replace OWNER/kremote@main with your copy of this repository.
name: manifests
on: [push, pull_request]

jobs:
  alone:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: OWNER/kremote/deploy/github@main
      - run: kustomize build overlays/prod

  with-daemon:
    runs-on: self-hosted
    steps:
      - uses: actions/checkout@v4
      - uses: OWNER/kremote/deploy/github@main
        with:
          proxy: https://kremote.kremote.svc
          proxy-token: ${{ secrets.KREMOTE_TOKEN }}
          proxy-ca: ${{ vars.KREMOTE_CA }}
      - run: kustomize build overlays/prod
