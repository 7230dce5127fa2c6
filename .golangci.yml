version: "2"

run:
  timeout: 5m
  allow-parallel-runners: true

linters:
  default: standard # errcheck, govet, ineffassign, staticcheck, unused
  enable:
    - bidichk
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - gocheckcompilerdirectives
    - gocognit
    - gocritic
    - intrange
    - makezero
    - misspell
    - nolintlint
    - reassign
    - revive
    - rowserrcheck
    - unconvert
    - usetesting
    - wastedassign
  settings:
    depguard:
      rules:
        unsafe:
          files: ["$all", "!**/internal/unsafex/*.go"]
          deny:
            - pkg: unsafe
              desc: only internal/unsafex may use it
    errcheck:
      exclude-functions:
        - fmt.Fprint
        - fmt.Fprintf
        - fmt.Fprintln
    gocognit:
      min-complexity: 30
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    presets:
      - std-error-handling # the result of Close
    rules:
      # Names explain themselves; a comment is for what they cannot say.
      - linters: [revive]
        text: "^exported: .* should have comment"

formatters:
  enable:
    - gofmt

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
