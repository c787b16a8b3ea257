version: "2"

run:
  timeout: 20m

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - errorlint
    - gocritic
    - misspell
    - nolintlint
    - revive
    - thelper
    - unconvert
    - usestdlibvars
    - wastedassign
  settings:
    errcheck:
      exclude-functions:
        - (io.Closer).Close
        - (io.ReadCloser).Close
        - (net.Conn).Close
        - (net.Listener).Close
        - (*os.File).Close
        - (*os.Root).Close
        - (*github.com/gofrs/flock.Flock).Close
    thelper:
      tb: {name: false}
    staticcheck:
      dot-import-whitelist: [github.com/kustomize-remote/kremote/internal/testkit]
    revive:
      rules:
        - name: context-as-argument
          arguments: [{allowTypesBefore: "*testing.T,testing.TB"}]
        - name: error-return
        - name: error-strings
        - name: exported
        - name: indent-error-flow
        - name: package-comments
        - name: receiver-naming
        - name: unused-parameter
        - name: var-naming
    depguard:
      # Imports point one way: cmd -> internal -> fetcher -> cache, urlparse.
      rules:
        leaves:
          files: ["**/cache/*.go", "**/urlparse/*.go", "!$test", "!**/test/**"]
          deny:
            - {pkg: github.com/kustomize-remote/kremote, desc: cache and urlparse import nothing of ours}
            - {pkg: net/http, desc: cache and urlparse know no network}
        fetcher:
          files: ["**/fetcher/**", "!$test"]
          deny:
            - {pkg: github.com/kustomize-remote/kremote/internal, desc: the fetcher is below internal}
            - {pkg: sigs.k8s.io/kustomize, desc: the fetcher knows nothing of kustomizations}
        below-commands:
          files: ["!**/cmd/**", "!$test", "!**/tools/**"]
          deny:
            - {pkg: github.com/kustomize-remote/kremote/cmd, desc: nothing imports the commands}
            - {pkg: github.com/spf13/cobra, desc: flags and printing belong in cmd}
        shipped:
          files: ["!$test", "!**/testkit/**", "!**/tools/**", "!**/test/**"]
          deny:
            - {pkg: github.com/kustomize-remote/kremote/internal/testkit, desc: no shipped binary holds test code}
            - {pkg: k8s.io/client-go, desc: it would slow down every build's start}

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/kustomize-remote]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
