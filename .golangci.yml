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
        unsafe: # one package views bytes as strings
          files: ["$all", "!${base-path}/internal/unsafex/*.go"]
          deny:
            - pkg: unsafe
        drivers: # only sync/mysql speaks to MySQL
          files: ["$all", "!${base-path}/sync/mysql/**", "!${base-path}/e2e/**", "!${base-path}/examples/**", "!$test"]
          deny:
            - pkg: github.com/go-mysql-org/go-mysql
            - pkg: github.com/go-sql-driver/mysql
        templates: # they make the linker keep every exported method, which takes 4 MB of max_memory
          files: ["$all", "!${base-path}/bench/**", "!${base-path}/e2e/**", "!${base-path}/examples/**", "!$test"]
          deny:
            - pkg: text/template
            - pkg: html/template
        config: # plain data, which imports no backend
          files: ["${base-path}/app/config/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/tiercel-cache/tiercel/internal/
            - github.com/tiercel-cache/tiercel/policy
            - github.com/tiercel-cache/tiercel/proxy/acl
            - github.com/tiercel-cache/tiercel/sync/limit
            - github.com/tiercel-cache/tiercel/sync/mysql/dsn
            - github.com/tiercel-cache/tiercel/upstream/endpoint
          deny:
            - pkg: github.com/tiercel-cache/tiercel/
        proxy: # it knows a store and read-through only through internal/store
          files: ["${base-path}/proxy/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/tiercel-cache/tiercel/internal/
            - github.com/tiercel-cache/tiercel/l1
            - github.com/tiercel-cache/tiercel/proxy
          deny:
            - pkg: github.com/tiercel-cache/tiercel/
        sync: # read-through, invalidation and the fleet know MySQL only through sync/source
          files: ["${base-path}/sync/**", "!${base-path}/sync/mysql/**", "!$test"]
          deny:
            - pkg: github.com/tiercel-cache/tiercel/app
            - pkg: github.com/tiercel-cache/tiercel/engine
            - pkg: github.com/tiercel-cache/tiercel/proxy
            - pkg: github.com/tiercel-cache/tiercel/sync/mysql
        invalidate: # the fleet's leader runs it without read-through
          files: ["${base-path}/sync/invalidate/**", "!$test"]
          deny:
            - pkg: github.com/tiercel-cache/tiercel/sync/readthrough
            - pkg: github.com/tiercel-cache/tiercel/sync/fleet
        mysql: # it implements sync/source and knows none of its users
          files: ["${base-path}/sync/mysql/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/tiercel-cache/tiercel/internal/
            - github.com/tiercel-cache/tiercel/policy
            - github.com/tiercel-cache/tiercel/sync/limit
            - github.com/tiercel-cache/tiercel/sync/mysql
            - github.com/tiercel-cache/tiercel/sync/source
          deny:
            - pkg: github.com/tiercel-cache/tiercel/
        upstream: # a store knows neither the proxy, nor MySQL, nor the other store
          files: ["${base-path}/upstream/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/tiercel-cache/tiercel/internal/
            - github.com/tiercel-cache/tiercel/l1
            - github.com/tiercel-cache/tiercel/policy
            - github.com/tiercel-cache/tiercel/scripts
            - github.com/tiercel-cache/tiercel/upstream/
          deny:
            - pkg: github.com/tiercel-cache/tiercel/
        engine: # likewise, and no part of it imports the package that wires the parts
          files: ["${base-path}/engine/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/tiercel-cache/tiercel/internal/
            - github.com/tiercel-cache/tiercel/scripts
            - github.com/tiercel-cache/tiercel/engine/
          deny:
            - pkg: github.com/tiercel-cache/tiercel/
        families: # a command family imports neither the engine nor another family
          files: ["${base-path}/engine/cmd/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/tiercel-cache/tiercel/engine/cmd$
            - github.com/tiercel-cache/tiercel/engine/ds/
            - github.com/tiercel-cache/tiercel/engine/keyspace
            - github.com/tiercel-cache/tiercel/engine/value
          deny:
            - pkg: github.com/tiercel-cache/tiercel/engine
        keyspace: # all else attaches to it through hooks
          files: ["${base-path}/engine/keyspace/**", "${base-path}/engine/ds/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/tiercel-cache/tiercel/engine/ds/
          deny:
            - pkg: github.com/tiercel-cache/tiercel/engine
        propagate: # the stream of effects needs no disk
          files: ["${base-path}/engine/propagate/**", "!$test"]
          deny:
            - pkg: github.com/tiercel-cache/tiercel/engine/persist
        shared: # layer 2
          files: ["${base-path}/l1/**", "${base-path}/policy/**", "${base-path}/scripts/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/tiercel-cache/tiercel/internal/
            - github.com/tiercel-cache/tiercel/policy
          deny:
            - pkg: github.com/tiercel-cache/tiercel/
        readthrough: # only the fleet knows a store
          files: ["${base-path}/sync/**", "!${base-path}/sync/fleet/**", "!$test"]
          deny:
            - pkg: github.com/tiercel-cache/tiercel/upstream
        leaves: # layer 1
          files: ["${base-path}/internal/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/tiercel-cache/tiercel/internal/
          deny:
            - pkg: github.com/tiercel-cache/tiercel/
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
