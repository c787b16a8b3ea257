# goreleaser release --snapshot --clean builds the archives in dist/ and publishes nothing.
version: 2
project_name: kremote

before:
  hooks:
    - mkdir -p bin/completions
    - go build -trimpath -o bin/completions/kremote ./cmd/kremote
    - sh -c 'for shell in bash zsh fish; do bin/completions/kremote completion $shell >bin/completions/kremote.$shell || exit; done'

env: [CGO_ENABLED=0]

builds:
  - &build
    id: kremote
    binary: kremote
    main: ./cmd/kremote
    goos: [linux, darwin]
    goarch: [amd64, arm64]
    flags: [-trimpath]
    ldflags: [-s -w]
    mod_timestamp: "{{ .CommitTimestamp }}"
  - <<: *build
    id: fetchcheck
    binary: fetchcheck
    main: ./cmd/fetchcheck

archives:
  - formats: [tar.gz]
    name_template: "kremote_{{ .Version }}_{{ .Os }}_{{ .Arch }}"
    files:
      - LICENSE
      - README*
      - CHANGELOG.md
      - docs
      - deploy
      - {src: bin/completions/kremote.*, dst: completions, strip_parent: true}

checksum:
  name_template: checksums.txt

changelog:
  disable: true
