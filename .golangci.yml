version: "2"
run:
  timeout: 20m
linters:
  default: standard
  enable: [errorlint, lll, misspell, unconvert]
  settings:
    lll: {line-length: 140}
  exclusions:
    rules:
      # The SDK prefers dashboard schema v2, which Grafana's sidecar and older releases do not load.
      - {path: hack/dashboards/, text: SA1019}
      # A table of cases reads best with a row on each line, and a generator's marker cannot be wrapped.
      - {path: _test\.go, linters: [lll]}
      - {source: '^\s*// \+kubebuilder:', linters: [lll]}
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
formatters:
  enable: [gofmt]
