package main

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/tiercel-cache/tiercel/e2e/testenv"
)

const (
	readText  = "GET $key"
	writeText = "SET $key $value"
)

func wideCases() []wideCase {
	return slices.Concat(commandCases(), pubSubCases(), valueCases(), elementCases(), clientCases(), transportCases(), twoCoreCases(),
		persistenceCases(), relayCases(), readThroughCases(), keyspaceCases(), latencyCases(), memoryCases(), crossChecks())
}

// growths pairs cases that differ by ten times the keys, connections or policies.
var growths = [][2]string{
	{"keyspace/1m/get", "keyspace/10m/get"}, {"keyspace/1m/set", "keyspace/10m/set"},
	{"connections/50/get", "connections/500/get"}, {"connections/500/get", "connections/5000/get"},
	{"policies/10/get", "policies/100/get"}, {"policies/10/uncovered", "policies/100/uncovered"},
}

func engines(settings string) *setup {
	return &setup{func(s *stage) []server { return s.trio(settings) }}
}

// short spells a round number with k or m.
func short(n int) string {
	switch {
	case n >= 1e6:
		return strconv.Itoa(n/1e6) + "m"
	case n >= 1e3:
		return strconv.Itoa(n/1e3) + "k"
	}
	return strconv.Itoa(n)
}

// ofSize is a case of strings that together take up to 150 MB, pipelined unless they are large.
func ofSize(shared *setup, size int) wideCase {
	c := wideCase{setup: shared, data: dataset{"blob" + short(size), min(texts.keys, 150_000_000/size), 1, size, texts.fill}}
	if size >= 10_000 {
		c.depth = 1
	}
	return c
}

func pubSubCases() (list []wideCase) {
	base := wideCase{setup: engines(defaults), data: dataset{"news", 1, 1, 90, ""}, conns: 4, subscription: "SUBSCRIBE news:0"}
	for _, base.subscribers = range []int{1, 10, 300} {
		list = append(list, cases(fmt.Sprint("pubsub/", base.subscribers), base, "PUBLISH $key $value")...)
	}
	base.subscribers = 10
	single, patterned, sharded := base, base, base
	single.depth, patterned.subscription, sharded.subscription = 1, "PSUBSCRIBE news:?", "SSUBSCRIBE news:0"
	return slices.Concat(list, cases("pubsub/10", single, "unpipelined=PUBLISH $key $value"),
		cases("pubsub/10", patterned, "pattern=PUBLISH $key $value"), cases("pubsub/10", sharded, "SPUBLISH $key $value"))
}

func valueCases() (list []wideCase) {
	for _, size := range []int{16, 300, 1100, 5000, 20_000, 130_000, 1_000_000} {
		list = append(list, cases("values/"+short(size), ofSize(engines(defaults), size), readText, writeText)...)
	}
	return list
}

func elementCases() (list []wideCase) {
	for _, elements := range []int{5, 700, 1_000_000} {
		shared := engines(withoutL1)
		add := func(d dataset, operations ...string) {
			base := wideCase{setup: shared, data: d.sized(max(1, 210_000/elements), elements)}
			list = append(list, cases("elements/"+short(elements), base, operations...)...)
		}
		add(records, "HGET $key $member", "?HSET $key $member $value")
		add(feeds, "LRANGE $key 0 4", "LINDEX $key $n", "RPUSH $key $member; LPOP $key")
		add(tags, "SISMEMBER $key $member", "?SADD $key x$member; ?SREM $key x$member")
		add(rankings, "?ZRANK $key $member", "ZRANGEBYSCORE $key $score +inf LIMIT 0 5", "ZINCRBY $key 3 $member")
		add(events, "XRANGE $key $entry + COUNT 3")
	}
	return list
}

func clientCases() (list []wideCase) {
	shared := engines(defaults)
	for _, depth := range []int{1, 4, 32, 256} {
		list = append(list, cases(fmt.Sprint("depth/", depth), wideCase{setup: shared, data: texts, depth: depth}, readText, writeText)...)
	}
	for _, zipf := range []bool{false, true} {
		prefix := map[bool]string{false: "skew/uniform", true: "skew/zipf"}[zipf]
		list = slices.Concat(list, cases(prefix, wideCase{setup: shared, data: texts, zipf: zipf}, readText, writeText),
			cases(prefix, wideCase{setup: shared, data: records, zipf: zipf}, "HGETALL $key", "?HSET $key $member $value; HGETALL $key"))
	}
	list = slices.Concat(list, cases("resp3", wideCase{setup: shared, data: texts, resp3: true}, readText),
		cases("resp3", wideCase{setup: shared, data: records, resp3: true}, "HGETALL $key"),
		cases("resp3", wideCase{setup: shared, data: rankings, resp3: true}, "ZRANGE $key 0 9 WITHSCORES"))
	for _, conns := range []int{1, 5, 50, 500, 5000} {
		list = append(list, cases(fmt.Sprint("connections/", conns), wideCase{setup: shared, data: texts, depth: 1, conns: conns}, readText)...)
	}
	for _, conns := range []int{1, 5000} {
		list = append(list, cases(fmt.Sprint("connections/", conns), wideCase{setup: shared, data: texts, conns: conns}, "pipelined="+readText)...)
	}
	return list
}

// basics is a read at depths 1 and 16, and a write at 16.
func basics(prefix string, base wideCase) []wideCase {
	base.data = texts
	single := base
	single.depth = 1
	return append(cases(prefix, single, "unpipelined="+readText), cases(prefix, base, readText, writeText)...)
}

func transportCases() []wideCase {
	large := ofSize(everyTransport, 130_000)
	large.via = overTLS
	return slices.Concat(basics("unix", wideCase{setup: everyTransport, via: overUnix}), basics("tls", wideCase{setup: everyTransport, via: overTLS}),
		cases("tls/130k", large, readText, writeText))
}

// twoCoreCases let the servers use the load's core too.
func twoCoreCases() []wideCase {
	shared := &setup{func(s *stage) []server {
		s.cores = fmt.Sprintf("%d,%d", s.serverCPU, s.clientCPU)
		return s.trio(defaults)
	}}
	return append(basics("two-cores/cost", wideCase{setup: shared}), basics("two-cores/throughput", wideCase{setup: shared, gauge: perSecond})...)
}

// logging never compacts: few turns would meet a compaction, and a forked child's time is not counted.
func logging(mode string) *setup {
	return &setup{func(s *stage) []server {
		servers := s.trio("redis_conf: [auto-aof-rewrite-percentage 0]")
		for i, plain := range servers {
			flags := []string{"--appendfsync", mode, "--auto-aof-rewrite-percentage", "0"}
			if i == 0 {
				flags = []string{"--persistence", mode}
			}
			servers[i] = plain.logged().flagged(func(*testenv.Server) []string { return flags })
		}
		return servers
	}}
}

func persistenceCases() (list []wideCase) {
	for _, mode := range []string{"everysec", "always"} {
		prefix, base := "persistence/"+mode, wideCase{setup: logging(mode), data: texts}
		if mode == "always" { // the wait for the disk is the cost
			base.gauge = perSecond
		}
		single, hashes, large := base, base, base
		single.depth, hashes.data, large.data, large.depth = 1, records, dataset{"blob", 1000, 1, 20_000, ""}, 1
		list = slices.Concat(list, cases(prefix, base, readText, writeText), cases(prefix, single, "unpipelined="+writeText),
			cases(prefix, hashes, "?HSET $key $member $value"), cases(prefix, large, "20k="+writeText))
	}
	return list
}

func relays(startUpstream func(rig) *testenv.Server) *setup {
	return &setup{func(s *stage) []server {
		upstream := startUpstream(s.rig).Addr
		return []server{s.before(upstream, defaults), s.twemproxy(upstream)}
	}}
}

func relayCases() []wideCase {
	shared := relays(rig.startUpstream)
	return slices.Concat(basics("relay", wideCase{setup: shared}), cases("relay", wideCase{setup: shared, data: texts}, "MGET $tenKeys"),
		cases("relay", wideCase{setup: shared, data: records}, "HGETALL $key"),
		cases("relay/connections", wideCase{setup: shared, data: texts, depth: 1, conns: 1}, "1="+readText),
		cases("relay/connections", wideCase{setup: shared, data: texts, depth: 1, conns: 500}, "500="+readText),
		cases("relay/5k", ofSize(shared, 5000), readText, writeText), cases("relay/130k", ofSize(shared, 130_000), readText, writeText),
		cases("relay/1m", ofSize(shared, 1_000_000), readText, writeText))
}

func readThroughCases() (list []wideCase) {
	shared := overMySQL(1)
	for _, depth := range []int{1, 16, 100} {
		base := wideCase{setup: shared, data: users, depth: depth, gauge: coldReads(true, 1)}
		list = append(list, cases("read-through/cold", base, fmt.Sprint(depth, "=", readText))...)
	}
	list = slices.Concat(list, cases("read-through/cold", wideCase{setup: shared, data: users, gauge: coldReads(false, 2)}, "key-by-key="+readText),
		cases("read-through/warm", wideCase{setup: shared, data: users, depth: 1}, "1="+readText),
		cases("read-through/warm", wideCase{setup: shared, data: users}, "16="+readText))
	for _, policies := range []int{10, 100} {
		prefix, shared := fmt.Sprint("policies/", policies), overMySQL(policies)
		list = slices.Concat(list, cases(prefix, wideCase{setup: shared, data: users}, readText), cases(prefix, wideCase{setup: shared, data: texts}, "uncovered="+readText))
	}
	return list
}

func keyspaceCases() (list []wideCase) {
	base := wideCase{setup: engines(defaults), data: dataset{"text", 0, 1, 40, texts.fill}}
	for _, base.data.keys = range []int{1_000_000, 10_000_000} {
		list = append(list, cases("keyspace/"+short(base.data.keys), base, readText, writeText)...)
	}
	return list
}

func latencyCases() []wideCase {
	shared := engines(defaults)
	// A paced load keeps its core to itself.
	besideRelay := func(r rig) *testenv.Server { return testenv.Start(r.t, r.peer(testenv.Valkey).spec) }
	paced := func(on *setup, data dataset, operations ...string) []wideCase {
		return cases("p99", wideCase{setup: on, data: data, depth: 1, gauge: pacedP99}, operations...)
	}
	return slices.Concat(paced(shared, texts, readText, writeText), cases("p99", wideCase{setup: shared, data: texts, gauge: pacedP99}, "pipelined="+readText),
		paced(shared, records, "HGETALL $key"), paced(shared, rankings, "ZINCRBY $key 1.5 $member"),
		paced(shared, scripts, "script=?EVALSHA $limiterSHA 1 limit 1000000000 60000"), paced(shared, ofSize(shared, 20_000).data, "20k="+writeText),
		paced(logging("everysec"), texts, "logged="+writeText), paced(relays(besideRelay), texts, "relay="+readText))
}

func memoryCases() []wideCase {
	list := []wideCase{{name: "memory/idle", setup: engines(defaults), gauge: idleMemory}}
	add := func(name string, d dataset, keys, elements int) {
		list = append(list, cases("memory", wideCase{setup: engines(defaults), data: d.sized(keys, elements), gauge: bytesPerKey}, name+"=EXISTS $key")...)
	}
	add("strings", texts, 870_000, 1)
	add("expiring", expiring, 870_000, 1)
	add("counters", counters, 870_000, 1)
	add("hashes", records, 290_000, 7)
	add("expiring-fields", dataset{"fields", 0, 0, 22, "HSETEX $key EX 7200 FIELDS 1 $member $value"}, 110_000, 7)
	add("lists", feeds, 290_000, 7)
	add("sets", tags, 290_000, 7)
	add("integer-sets", numbers, 290_000, 7)
	add("zsets", rankings, 290_000, 7)
	add("streams", events, 61_000, 7)
	return list
}

// crossChecks name redis-benchmark's own tests.
func crossChecks() []wideCase {
	base := wideCase{setup: engines(defaults), data: dataset{"key", 70_000, 1, 90, "SET key:$padded $value"}, gauge: redisBenchmark}
	pipelined := cases("redis-benchmark", base, "set", "get", "incr", "lpush", "sadd", "hset", "zadd")
	base.depth = 1
	return append(pipelined, cases("redis-benchmark", base, "unpipelined=get")...)
}
