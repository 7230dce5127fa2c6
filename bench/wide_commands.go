package main

import "strings"

var (
	texts     = dataset{"text", 230_000, 1, 90, "SET $key $value"}
	expiring  = dataset{"session", 170_000, 1, 90, "SET $key $value EX 7200"}
	counters  = dataset{"counter", 130_000, 1, 1, "SET $key 1000"}
	scratch   = dataset{"scratch", 90_000, 1, 40, ""}
	bitmaps   = dataset{"bitmap", 1900, 1, 3000, "SET $key $value"}
	records   = dataset{"hash", 6100, 37, 22, "HSET $key + $member $value"}
	feeds     = dataset{"list", 6100, 37, 22, "RPUSH $key + $member"}
	tags      = dataset{"set", 6100, 37, 1, "SADD $key + $member"}
	numbers   = dataset{"intset", 6100, 37, 1, "SADD $key + $n"}
	rankings  = dataset{"zset", 6100, 37, 1, "ZADD $key + $score $member"}
	places    = dataset{"geo", 53, 2300, 1, "GEOADD $key + $lon $lat $member"}
	fewSeen   = dataset{"sparse", 1300, 90, 1, "PFADD $key + $unique"}
	manySeen  = dataset{"dense", 23, 11_000, 1, "PFADD $key + $unique"}
	events    = dataset{"stream", 310, 370, 40, "XADD $key $entry kind order body $value"}
	jobs      = dataset{"jobs", 310, 1, 40, "XGROUP CREATE $key workers 0 MKSTREAM"}
	scripts   = dataset{"script", 1, 1, 1, "SCRIPT LOAD $limiter; SCRIPT LOAD $collatz; SCRIPT LOAD $unlock; SCRIPT LOAD $recode; FUNCTION LOAD REPLACE $library"}
	withoutL1 = "l1: {max_memory: 0}"
)

// A family is operations on one dataset. An operation goes by the name before its =, or else by its commands.
// Those that write leave a key about as they found it.
type family struct {
	group      string
	data       dataset
	depth      int
	operations []string
}

var families = []family{
	{"strings", texts, 16, []string{"GET $key", "MGET $tenKeys", "STRLEN $key", "GETRANGE $key 5 40", "SET $key $value", "GETSET $key $value",
		"?SETNX $key $value", "MSET $key $value $next $value", "SETRANGE $key 7 patch", "SET $key $value; APPEND $key tail", "missing=?GET absent:$key"}},
	{"strings", expiring, 16, []string{"SETEX $key 7200 $value", "GETEX $key EX 7200"}},
	{"strings", counters, 16, []string{"INCRBY $key 3", "INCRBYFLOAT $key 0.25"}},
	{"keys", expiring, 16, []string{"EXISTS $key", "TYPE $key", "TTL $key", "EXPIRE $key 7200", "?PERSIST $key; EXPIRE $key 7200", "SCAN $unique COUNT 20",
		"RANDOMKEY", "DUMP $key", "COPY $key copy:$key REPLACE"}},
	{"keys", scratch, 16, []string{"SET $key $value; ?DEL $key", "SET $key $value; ?UNLINK $key", "short-lived=SET $key $value PX 20"}},
	{"keys", numbers, 16, []string{"SORT $key DESC LIMIT 0 10"}},
	{"bitmaps", bitmaps, 16, []string{"?GETBIT $key 9001", "?SETBIT $key 9001 1", "BITCOUNT $key", "BITPOS $key 1", "BITFIELD $key INCRBY u8 800 1 GET i16 64",
		"BITOP AND result $key $next"}},
	{"hashes", records, 16, []string{"HGET $key $member", "HMGET $key $member $other", "HGETALL $key", "HKEYS $key", "HLEN $key", "HEXISTS $key $member",
		"HRANDFIELD $key 3", "HSCAN $key 0", "?HSET $key $member $value", "HINCRBY $key visits 1", "?HSET $key extra $value; ?HDEL $key extra", "HEXPIRE $key 7200 FIELDS 1 $member"}},
	{"lists", feeds, 16, []string{"LRANGE $key 0 -1", "LINDEX $key $n", "LLEN $key", "?LPOS $key $member", "LSET $key $n $member",
		"LINSERT $key AFTER $member extra; ?LREM $key 1 extra", "LMOVE $key $key LEFT RIGHT", "RPUSH $key $member; LPOP $key", "RPUSH $key $member; BLPOP $key 1", "LPUSH $key $member; LTRIM $key 0 36"}},
	{"sets", tags, 16, []string{"SISMEMBER $key $member", "SMISMEMBER $key $member $other", "SMEMBERS $key", "SCARD $key", "SRANDMEMBER $key", "SINTER $key $next",
		"SUNION $key $next", "?SDIFF $key $next", "SINTERSTORE common $key $next", "?SADD $key extra; ?SREM $key extra", "?SADD $key $unique; ?SPOP $key"}},
	{"sets", numbers, 16, []string{"integers/sismember=SISMEMBER $key $n", "integers/sinter=SINTER $key $next", "integers/sadd+srem=?SADD $key 999; ?SREM $key 999"}},
	{"zsets", rankings, 16, []string{"ZSCORE $key $member", "?ZRANK $key $member", "ZCOUNT $key 3 30", "ZRANGE $key 0 9 WITHSCORES", "ZRANGEBYSCORE $key 5 +inf LIMIT 0 10",
		"ZUNIONSTORE total 2 $key $next", "ZINTER 2 $key $next", "ZINCRBY $key 1.5 $member", "?ZADD $key $n extra; ?ZREM $key extra", "?ZADD $key -1 first; ?ZPOPMIN $key",
		"?ZADD $key -5 old; ?ZREMRANGEBYSCORE $key -inf -2"}},
	{"geo", places, 16, []string{"GEOPOS $key $member", "GEODIST $key $member $other", "GEOHASH $key $member", "GEOSEARCH $key FROMMEMBER $member BYRADIUS 2 km ASC WITHDIST",
		"box=GEOSEARCH $key FROMLONLAT $lon $lat BYBOX 3 3 km COUNT 10", "?GEOADD $key $lon $lat mover"}},
	{"hyperloglog", fewSeen, 16, []string{"sparse/pfadd=?PFADD $key $unique", "sparse/pfcount=PFCOUNT $key"}},
	{"hyperloglog", manySeen, 16, []string{"?PFADD $key $unique", "PFCOUNT $key"}},
	{"hyperloglog", manySeen, 2, []string{"union=PFCOUNT $key $next", "PFMERGE merged $key $next"}},
	{"streams", events, 16, []string{"XLEN $key", "XRANGE $key $entry + COUNT 10", "XREVRANGE $key + - COUNT 10", "XREAD COUNT 10 STREAMS $key $n-0",
		"XADD $key MAXLEN ~ 370 * kind order body $value"}},
	{"streams", jobs, 16, []string{"XADD $key MAXLEN ~ 500 * body $value; ?XREADGROUP GROUP workers one COUNT 1 NOACK STREAMS $key >"}},
	{"transactions", texts, 16, []string{"read=MULTI; GET $key; GET $next; EXEC", "write=MULTI; SET $key $value; EXPIRE $key 7200; EXEC",
		"watch=WATCH $key; GET $key; MULTI; SET $key $value; ?EXEC"}},
	{"scripts", scripts, 16, []string{"limiter=?EVALSHA $limiterSHA 1 limit 1000000000 60000", "eval=?EVAL $limiter 1 limit 1000000000 60000", "FCALL bump 1 bumps",
		"lock=?SET lock token NX PX 9000; ?EVALSHA $unlockSHA 1 lock token", "cjson=EVALSHA $recodeSHA 0 note"}},
}

// cases names each operation after a prefix, and gives it the base's other settings.
func cases(prefix string, base wideCase, operations ...string) (list []wideCase) {
	for _, operation := range operations {
		name, commands, named := strings.Cut(operation, "=")
		if !named {
			var names []string
			for _, words := range parseTemplate(operation).commands {
				names = append(names, strings.ToLower(words[0]))
			}
			name, commands = strings.Join(names, "+"), operation
		}
		base.name, base.commands = prefix+"/"+name, commands
		list = append(list, base)
	}
	return list
}

// commandCases run without L1, which would answer the replayed reads and hide what a command costs.
func commandCases() (list []wideCase) {
	var shared *setup
	for i, f := range families {
		if i == 0 || f.group != families[i-1].group {
			shared = engines(withoutL1)
		}
		list = append(list, cases(f.group, wideCase{setup: shared, data: f.data, depth: f.depth}, f.operations...)...)
	}
	return append(list, cases("scripts", wideCase{setup: shared, data: scripts, depth: 1, unjudged: true}, "compute=EVALSHA $collatzSHA 0")...)
}
