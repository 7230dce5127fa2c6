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
        leaves:
          files: ["**/internal/**", "!$test"]
          deny:
            - {pkg: github.com/tiercel-cache/tiercel/app, desc: internal holds only leaves}
            - {pkg: github.com/tiercel-cache/tiercel/proxy, desc: internal holds only leaves}
            - {pkg: github.com/tiercel-cache/tiercel/engine, desc: internal holds only leaves}
            - {pkg: github.com/tiercel-cache/tiercel/upstream, desc: internal holds only leaves}
            - {pkg: github.com/tiercel-cache/tiercel/sync, desc: internal holds only leaves}
            - {pkg: github.com/tiercel-cache/tiercel/l1, desc: internal holds only leaves}
            - {pkg: github.com/tiercel-cache/tiercel/policy, desc: internal holds only leaves}
            - {pkg: github.com/tiercel-cache/tiercel/scripts, desc: internal holds only leaves}
        proxy:
          files: ["**/proxy/**", "!$test"]
          deny:
            - {pkg: github.com/tiercel-cache/tiercel/app, desc: the proxy knows only internal/store}
            - {pkg: github.com/tiercel-cache/tiercel/engine, desc: the proxy knows only internal/store}
            - {pkg: github.com/tiercel-cache/tiercel/upstream, desc: the proxy knows only internal/store}
            - {pkg: github.com/tiercel-cache/tiercel/sync, desc: the proxy knows only internal/store}
        stores:
          files: ["**/engine/**", "**/upstream/**", "!$test"]
          deny:
            - {pkg: github.com/tiercel-cache/tiercel/app, desc: a store knows neither the proxy nor MySQL}
            - {pkg: github.com/tiercel-cache/tiercel/proxy, desc: a store knows neither the proxy nor MySQL}
            - {pkg: github.com/tiercel-cache/tiercel/sync, desc: a store knows neither the proxy nor MySQL}
        drivers:
          files: ["$all", "!**/sync/mysql/**", "!**/app/check/**", "!**/e2e/**", "!**/examples/**", "!$test"]
          deny:
            - {pkg: github.com/go-mysql-org/go-mysql, desc: drivers belong in sync/mysql}
            - {pkg: github.com/go-sql-driver/mysql, desc: drivers belong in sync/mysql}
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
