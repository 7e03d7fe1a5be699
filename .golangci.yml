version: "2"
run:
  build-tags: [interop]
  allow-parallel-runners: true
linters:
  default: standard
  disable: [govet] # scripts/lint runs go vet itself, and gofmt
  enable:
    - bodyclose
    - copyloopvar
    - errorlint
    - gocognit
    - misspell
    - nilerr
    - nolintlint
    - revive
    - unconvert
    - usestdlibvars
    - usetesting
  settings:
    errcheck:
      # A failed write to a terminal has nowhere left to be reported.
      exclude-functions: [fmt.Fprint, fmt.Fprintf, fmt.Fprintln]
    gocognit:
      min-complexity: 30
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    rules:
      # The manual's examples stand there word for word.
      - {path: manual_examples_test\.go, linters: [revive], text: unused-parameter}
      - {path: manual_examples_test\.go, linters: [errcheck], text: queue\.Close}
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
