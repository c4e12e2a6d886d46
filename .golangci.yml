version: "2"

run:
  allow-parallel-runners: true

formatters:
  enable:
    - gofumpt

linters:
  default: none
  enable:
    - depguard
    - errcheck
    - errorlint
    - ginkgolinter
    - govet
    - ineffassign
    - misspell
    - nilerr
    - nolintlint
    - revive
    - staticcheck
    - unconvert
    - unused

  exclusions:
    presets:
      - std-error-handling # Close, Flush and Print, whose errors rarely matter

  settings:
    ginkgolinter:
      forbid-focus-container: true

    nolintlint:
      require-explanation: true
      require-specific: true

    staticcheck:
      dot-import-whitelist: # for specs that two modules share, which cannot be test files
        - github.com/onsi/ginkgo/v2
        - github.com/onsi/gomega

    revive:
      rules:
        - name: exported
        - name: package-comments
        - name: context-as-argument
        - name: error-naming
        - name: error-strings
        - name: indent-error-flow
        - name: receiver-naming

    # Imports point down. Each rule shuts a folder off from the whole module, and
    # then names what it may use. A package's own tests may use more.
    depguard:
      rules:
        remoting:
          list-mode: lax
          files: ["${base-path}/internal/remoting/**", "!$test"]
          deny: &module
            - pkg: github.com/liftoff/liftoff
              desc: imports point down; .golangci.yml says what this folder may use
        protocol:
          list-mode: lax
          files: ["${base-path}/internal/protocol/**", "!$test"]
          deny: *module
          allow:
            - github.com/liftoff/liftoff/internal/remoting
        route:
          list-mode: lax
          files: ["${base-path}/route/**", "!$test"]
          deny: *module
          allow:
            - github.com/liftoff/liftoff/internal/durable
            - github.com/liftoff/liftoff/internal/protocol
        connect:
          list-mode: lax
          files: ["${base-path}/connect/**", "!$test"]
          deny: *module
          allow:
            - github.com/liftoff/liftoff/internal/protocol
            - github.com/liftoff/liftoff/internal/tlsfiles
            - github.com/liftoff/liftoff/route
        cluster:
          list-mode: lax
          files: ["${base-path}/internal/cluster/**", "!$test"]
          deny: *module
          allow:
            - github.com/liftoff/liftoff/connect
            - github.com/liftoff/liftoff/internal/protocol
            - github.com/liftoff/liftoff/internal/remoting
            - github.com/liftoff/liftoff/internal/serial
            - github.com/liftoff/liftoff/route
        producer:
          list-mode: lax
          files: ["${base-path}/producer/**", "!$test"]
          deny: *module
          allow:
            - github.com/liftoff/liftoff/connect
            - github.com/liftoff/liftoff/internal/
            - github.com/liftoff/liftoff/producer/internal/
            - github.com/liftoff/liftoff/route
        engine:
          list-mode: lax
          files: ["${base-path}/producer/internal/engine/**", "!$test"]
          deny: *module
          allow:
            - github.com/liftoff/liftoff/producer/internal/batch
            - github.com/liftoff/liftoff/producer/internal/buffer
            - github.com/liftoff/liftoff/producer/internal/callback
            - github.com/liftoff/liftoff/producer/internal/engine/
            - github.com/liftoff/liftoff/producer/internal/list
            - github.com/liftoff/liftoff/producer/internal/report
            - github.com/liftoff/liftoff/route
        consumer-and-admin:
          list-mode: lax
          files: ["${base-path}/consumer/**", "${base-path}/admin/**", "!$test"]
          deny: *module
          allow:
            - github.com/liftoff/liftoff/admin/internal/
            - github.com/liftoff/liftoff/connect
            - github.com/liftoff/liftoff/consumer/internal/
            - github.com/liftoff/liftoff/internal/
            - github.com/liftoff/liftoff/route
        outbox:
          list-mode: lax
          files: ["${base-path}/outbox/**", "!$test"]
          deny: *module
          allow:
            - github.com/liftoff/liftoff/connect
            - github.com/liftoff/liftoff/outbox/internal/
            - github.com/liftoff/liftoff/producer$
            - github.com/liftoff/liftoff/route
        servers-and-internals:
          list-mode: lax
          files: ["${base-path}/broker/**", "${base-path}/nameserver/**", "${base-path}/internal/**", "!${base-path}/internal/cluster/**", "!$test"]
          deny: *module
          allow:
            - github.com/liftoff/liftoff/internal/
        embedded:
          list-mode: lax
          files: ["${base-path}/embedded/**", "!$test"]
          deny: *module
          allow:
            - github.com/liftoff/liftoff/broker
            - github.com/liftoff/liftoff/internal/durable
            - github.com/liftoff/liftoff/internal/memnet
            - github.com/liftoff/liftoff/nameserver
        otelliftoff:
          list-mode: lax
          files: ["${base-path}/otelliftoff/**", "!$test"]
          deny: *module
          allow:
            - github.com/liftoff/liftoff/consumer
            - github.com/liftoff/liftoff/outbox
            - github.com/liftoff/liftoff/producer
        users:
          files: ["${base-path}/examples/**", "${base-path}/test/**", "!${base-path}/test/interop/**"]
          deny:
            - pkg: github.com/liftoff/liftoff/internal
              desc: examples and end-to-end specs use only what users can
        opentelemetry:
          files: ["$all", "!${base-path}/otelliftoff/**", "!${base-path}/examples/**", "!${base-path}/test/interop/**"]
          deny:
            - pkg: go.opentelemetry.io
              desc: only those who import otelliftoff should build OpenTelemetry
