# Tiercel's settings, each at its default. Run it with: tiercel --config config.yaml
# Flags beat TIERCEL_* variables, which beat this file. ${NAME} in a value reads
# the environment. docs/configuration.md is the reference.

# Where clients connect: host:port, tls://host:port or unix:///run/tiercel.sock.
listen: [127.0.0.1:6379]

# The dashboard, /healthz, /readyz and Prometheus /metrics: host:port, or off.
admin: 127.0.0.1:9379
# The dashboard answers to IP addresses, localhost and these names.
#admin_hosts: [tiercel.internal.example]
# Serves Go's profiles under /debug/pprof/, to those who may see the dashboard.
pprof: false

log:
  level: info     # debug, info, warn or error
  format: text    # or json

# How long to keep serving after SIGTERM. Make it as long as the application
# takes to stop, unless the sidecar is stopped after it.
drain: 0s

# Clients must AUTH with this. Listening beyond loopback needs it, unless
# allow_unauthenticated is true.
#password: ${REDIS_PASSWORD}
allow_unauthenticated: false

# ACL users, with the rules of ACL SETUSER. With users and no password, the default
# user is off. They reload when this file changes. See docs/security.md.
#users:
#  - name: shop
#    password: ${SHOP_PASSWORD}
#    rules: "~shop:* +@all -@dangerous"

# Commands that nobody may run.
#disable_commands: [FLUSHALL, CONFIG SET]

# For tls:// listeners. Renewed files are used from the next connection on.
#tls:
#  cert_file: /etc/tiercel/tls.crt
#  key_file: /etc/tiercel/tls.key
#  client_ca_file: /etc/tiercel/ca.crt   # requires client certificates

# Whatever CONFIG SET takes, applied at the start. See docs/operations.md.
#redis_conf:
#  - maxclients 10000
#  - slowlog-log-slower-than 10000

# A read that starts this long after a MySQL commit never gets the value from
# before it. While Tiercel cannot prove that, it reads from MySQL, so a shorter
# bound sends load to the database sooner when the binlog stalls.
max_lag: 2s

# For cache-aside policies: a value that the application writes this soon after
# its row changed may be an old read, so it lives at most max_lag. Make it longer
# than the application ever takes from its SELECT to its SET. If the user in
# mysql.url has PROCESS, it starts once the transactions older than the change end.
fill_window: 10s

# Bounds the whole process, not only the data. The default is nine tenths of the
# container's limit, or else three quarters of the machine's memory.
#max_memory: 512mb

# Encoded replies of hot reads. The default is a share of max_memory; 0 turns L1 off.
#l1:
#  max_memory: 64mb

engine:
  # Each write is in the log before its reply, so a killed process loses nothing.
  # everysec: a power cut can lose about a second. always: it loses nothing, and
  # each reply waits for the disk. none: data lasts as long as the process.
  persistence: everysec
  # The snapshot and the log. Each process needs a directory of its own.
  dir: data
  # Which of the application's keys give way when memory is full and no copy of a
  # row is left. With noeviction, writes get an OOM error. docs/memory.md has the rest.
  eviction: noeviction

# A Redis or Valkey that takes the engine's place, so that pods share their data. A
# Cluster is detected; Sentinels are redis+sentinel://a:26379,b:26379/name. Without a
# password of its own, Tiercel demands the one in this URL. See docs/upstream.md.
#upstream:
#  url: redis://:${REDIS_PASSWORD}@127.0.0.1:6380
#  read_from: primary            # replica reads keys outside policies there, and they may lag
#  timeout: 5s                   # for a silent connection, and for waiting out a failover
#  connections: 0                # shared by all clients; 0 follows the number of processors
#  # fleet_secret: ${FLEET_SECRET}   # the same for each sidecar; required with mysql.password_file

# The primary, with a ROW binlog. The user needs SELECT, REPLICATION SLAVE and
# REPLICATION CLIENT, and on a MariaDB with replicas SLAVE MONITOR.
#mysql:
#  url: mysql://cache:${DB_PASSWORD}@127.0.0.1:3306/shop
#  # password_file: /run/secrets/db-token   # in place of a password in the URL; read for each connection
#  is_primary: false             # true: the tables are written only here, though the server also replicates
#  # time_zone: UTC              # or "+08:00", or Europe/Berlin; the default is the server's
#  # What a flood of misses may cost the database. A query loads many keys.
#  query_timeout: 3s
#  max_queries: 8                # at once
#  max_queries_per_second: 0     # 0 is no limit
#  max_queued_keys: 50000        # past this, a miss gets an error at once

# Keys that Tiercel loads from MySQL and drops when their row changes. The first
# match wins, and every other key behaves as it does on Redis. They reload when this
# file changes. docs/policies.md has queries, cache-aside and the rest.
#policies:
#  - key: "shop:<id>"      # <id> is a column
#    table: shop
#    load: json            # GET shop:7 gives the row as a JSON object
#    ttl: 30m              # default 1h
#    jitter: 10%           # the most that is taken off a ttl, at random
#    null_ttl: 1m          # how long a missing row is remembered
#
#  - key: "user:<id>"
#    table: user
#    load: hash            # HGETALL, HGET, HMGET; a NULL column is an absent field
#    columns: [id, name, city]
#
#  - key: "<tenant>:sale:<id>"   # sharded tables, in a database for each tenant
#    table: "t_<tenant>.sale_<id % 64>"
#    load: json
#
#  - key: "order:<id>"     # a change to either table drops the orders that it concerns
#    load: json
#    query: >
#      SELECT o.id, o.paid, c.first_name FROM orders o
#      JOIN customer c ON c.id = o.customer_id WHERE o.id = <id>
#    format: [camel_case, booleans, bigint_strings]
#
#  - key: "followers:<user_id>"
#    table: follow
#    load: set             # or list; zset and map take two columns
#    columns: [follower_id]
