package main

import (
	"maps"
	"slices"
)

// An operation on one element is pipelined, so that the system calls do not hide its cost. One on a whole value is not.
const deep, whole = 64, 1

var (
	longTexts   = dataset{"text", 2, 1, 100_000, "SETRANGE $key 0 $value; SETRANGE $key $size end"}
	manyTexts   = dataset{"text", 10_000, 1, 20, "SET $key $value EX 7200"}
	bigHashes   = records.sized(2, 10_000)
	timedHashes = dataset{"hash", 2, 10_000, 20, "HSET $key $member $value; HEXPIRE $key 7200 FIELDS 1 $member"}
	bigLists    = feeds.sized(2, 10_000)
	bigSets     = tags.sized(2, 10_000)
	bigRankings = rankings.sized(2, 10_000)
	tiedScores  = dataset{"zset", 2, 10_000, 1, "ZADD $key + 0 $member"}
	bigPlaces   = places.sized(2, 10_000)
	bigStreams  = events.sized(2, 10_000)
	backlogs    = dataset{"stream", 1, 10_000, 1, "XADD $key $entry n $n; XGROUP CREATE $key g$n $entry"}
	pending     = dataset{"stream", 1, 10_000, 1, "EVAL $deliver 1 $key $entry one"}
	crowds      = dataset{"stream", 1, 1000, 1, "EVAL $deliver 1 $key $entry $member"}
	arguments   = dataset{"many", 1, 1000, 1, ""}
	manyKeys    = dataset{"many", 1, 300, 1, "SADD s$n $n all; ZADD z$n 1 $n 1 all; PFADD h$n $n; SET t$n $n; XADD x$n 1-1 n $n"}

	renamings = []string{"EXPIRE $key 7200; PERSIST $key", "RENAME $key another:name; RENAME another:name $key",
		"MOVE $key 1; SELECT 1; MOVE $key 0; SELECT 0"}
)

// scalingFamilies each run at their dataset's size, and at ten times that.
var scalingFamilies = []family{
	{"strings", longTexts, deep, append([]string{"STRLEN $key", "GETRANGE $key 5 40", "SETRANGE $key 7 patch", "APPEND $key x", "?GETBIT $key 9001",
		"?SETBIT $key 9001 1", "BITFIELD $key INCRBY u8 800 1 GET i16 64", "MEMORY USAGE $key", "OBJECT ENCODING $key"}, renamings...)},
	{"strings", longTexts, whole, []string{"GET $key", "GETEX $key EX 7200; GETEX $key PERSIST", "SET $key $value", "COPY $key copy REPLACE", "DUMP $key",
		"BITCOUNT $key", "BITOP XOR result $key $next"}},
	{"keys", manyTexts, deep, []string{"GET $key", "EXPIRE $key 7200", "RANDOMKEY", "SCAN $unique COUNT 20", "DBSIZE", "INFO keyspace", "SWAPDB 0 1",
		"SET extra $value; DEL extra", "RENAME $key another; RENAME another $key", "WATCH $key; MULTI; GET $key; EXEC"}},
	{"keys", manyTexts, whole, []string{"KEYS *0"}},
	{"hashes", bigHashes, deep, append([]string{"HGET $key $member", "HSET $key extra $value; HDEL $key extra", "HINCRBY $key visits 1", "HRANDFIELD $key 3",
		"HSCAN $key 0", "HEXPIRE $key 7200 FIELDS 1 $member; HPERSIST $key FIELDS 1 $member", "MEMORY USAGE $key"}, renamings...)},
	{"hashes", bigHashes, whole, []string{"HGETALL $key", "DUMP $key", "COPY $key copy REPLACE"}},
	{"hashes/timed", timedHashes, deep, []string{"HGET $key $member", "HLEN $key", "HEXPIRE $key 7200 FIELDS 1 $member", "HTTL $key FIELDS 1 $member",
		"HRANDFIELD $key 3", "HSCAN $key 0", "HSET $key extra $value; HPEXPIRE $key 1 FIELDS 1 extra; ?HDEL $key extra", renamings[1]}},
	{"lists", bigLists, deep, []string{"LINDEX $key $n", "LSET $key $n $member", "LRANGE $key $n $n", "LMOVE $key $key LEFT RIGHT", "RPUSH $key $member; LPOP $key",
		"LPUSH $key first; LTRIM $key 1 -1", "LPUSH $key first; LREM $key 1 first", "RPUSH $key last; LREM $key -1 last", "MEMORY USAGE $key"}},
	{"lists", bigLists, whole, []string{"all=LRANGE $key 0 -1", "?LPOS $key absent", "LINSERT $key AFTER $member extra; LREM $key 0 extra",
		"SORT $key ALPHA LIMIT 0 10", "COPY $key copy REPLACE"}},
	{"sets", bigSets, deep, []string{"SISMEMBER $key $member", "SADD $key extra; SREM $key extra", "SRANDMEMBER $key 3", "SSCAN $key 0",
		"SMOVE $key aside $member; SMOVE aside $key $member", "spop+sadd=EVAL $popAndAdd 1 $key", "limited=SINTERCARD 2 $key $next LIMIT 5",
		"small/sinter=?SADD few $member; SINTER $key few; DEL few", "small/sdiff=?SADD few x; SDIFF few $key"}},
	{"sets", bigSets, whole, []string{"SMEMBERS $key", "SINTER $key $next", "SUNIONSTORE all $key $next", "?SDIFF $key $next", "COPY $key copy REPLACE"}},
	{"zsets", bigRankings, deep, []string{"ZSCORE $key $member", "?ZRANK $key $member", "ZINCRBY $key 1.5 $member", "ZRANGE $key $n $n", "ZCOUNT $key -inf $n",
		"ZRANGEBYSCORE $key -inf +inf LIMIT $n 1", "ZADD $key -1 first; ZPOPMIN $key", "ZADD $key -5 old; ZREMRANGEBYSCORE $key -inf -2",
		"ZADD $key -5 old; ZREMRANGEBYRANK $key 0 0", "ZRANDMEMBER $key 3", "ZSCAN $key 0", "ZRANGESTORE top $key 0 4", "MEMORY USAGE $key",
		"SORT $key BY nosort LIMIT 0 5", "small/zinter=ZADD few 1 $member; ZINTER 2 $key few; DEL few", "small/zdiff=?ZADD few 1 x; ZDIFF 2 few $key",
		"small/zinterstore=ZADD few 1 $member; ZINTERSTORE both 2 $key few; DEL few", "limited=ZINTERCARD 2 $key $next LIMIT 5"}},
	{"zsets/tied", tiedScores, deep, []string{"?ZRANK $key $member", "ZLEXCOUNT $key - [$member", "ZRANGEBYLEX $key [$member + LIMIT 0 3", "ZADD $key 0 ${member}x; ZREM $key ${member}x"}},
	{"zsets", bigRankings, whole, []string{"all=ZRANGE $key 0 -1 WITHSCORES", "ZUNIONSTORE total 2 $key $next", "ZINTER 2 $key $next", "COPY $key copy REPLACE"}},
	{"geo", bigPlaces, deep, []string{"GEODIST $key $member $other", "GEOSEARCH $key FROMMEMBER $member BYRADIUS 10 m",
		"any=GEOSEARCH $key FROMMEMBER $member BYRADIUS 100 km COUNT 3 ANY", "?GEOADD $key $lon $lat mover"}},
	{"geo", bigPlaces, whole, []string{"nearest=GEOSEARCH $key FROMMEMBER $member BYRADIUS 100 km COUNT 3"}},
	{"hyperloglog", manySeen.sized(2, 10_000), deep, []string{"?PFADD $key $unique", "PFCOUNT $key"}},
	{"streams", bigStreams, deep, []string{"XRANGE $key $entry + COUNT 3", "XREVRANGE $key $entry - COUNT 3", "XREAD COUNT 3 STREAMS $key $n-0", "XINFO STREAM $key",
		"XADD $key * kind order; ?XTRIM $key MINID 0-1", "xadd+xdel=EVAL $addAndDelete 1 $key", "maxlen=EVAL $addAndTrim 1 $key", "MEMORY USAGE $key"}},
	{"streams", bigStreams, whole, []string{"all=XRANGE $key - +", "COPY $key copy REPLACE"}},
	{"streams/groups", backlogs, deep, []string{"XADD $key * n $n", "?XREADGROUP GROUP g$n one COUNT 1 NOACK STREAMS $key >", "XGROUP CREATE $key extra 0; XGROUP DESTROY $key extra"}},
	{"streams/pending", pending, deep, []string{"summary=XPENDING $key workers", "XPENDING $key workers $entry + 3", "XCLAIM $key workers two 0 $entry JUSTID",
		"XAUTOCLAIM $key workers one 0 $entry COUNT 3 JUSTID", "XACK $key workers $entry; XCLAIM $key workers one 0 $entry FORCE JUSTID",
		"?XREADGROUP GROUP workers one COUNT 3 STREAMS $key $entry", "XINFO GROUPS $key"}},
	{"streams/consumers", crowds, deep, []string{"XCLAIM $key workers $member 0 $entry JUSTID", "XGROUP CREATECONSUMER $key workers extra; ?XGROUP DELCONSUMER $key workers extra"}},
	{"arguments", arguments, whole, []string{"MSET ...$member,$n; DEL ...$member", "HSET $key ...$member,$n; HDEL $key ...$member", "SADD $key ...$member; SREM $key ...$member",
		"integers=SADD $key ...$score; SREM $key ...$n", "ZADD $key ...$score,$member; ZREM $key ...$member", "LPUSH $key ...$member; DEL $key", "PFADD $key ...$member; DEL $key",
		"XADD $key * ...$member,$n; DEL $key", "WATCH ...$member; UNWATCH", "BITFIELD $key ...INCRBY,u8,#$n,1", "EVAL $countKeys 0 ...$member"}},
	{"arguments/keys", manyKeys, whole, []string{"MGET ...t$n", "SUNION ...s$n", "SINTER ...s$n", "?SDIFF ...s$n", "ZUNION $elements ...z$n", "ZINTER $elements ...z$n",
		"?ZDIFF $elements ...z$n", "PFCOUNT ...h$n", "BITOP OR result ...t$n", "XREAD STREAMS ...x$n ...0"}},
	{"scripts", dataset{"script", 1000, 1, 1, "SCRIPT LOAD $ownScript"}, deep, []string{"load=SCRIPT LOAD $ownScript", "?EVAL $ownScript 0"}},
	{"functions", dataset{"library", 200, 1, 1, "FUNCTION LOAD $ownLibrary"}, 8, []string{"load=FUNCTION LOAD REPLACE $ownLibrary", "FCALL f$unique 0",
		"list=?FUNCTION LIST LIBRARYNAME lib$unique"}},
}

var bigFilters = dataset{"bloom", 2, 10_000, 1, "BF.MADD $key + $member"}

var bloomFamilies = []family{
	{"bloom", bigFilters, deep, []string{"BF.EXISTS $key $member", "absent=?BF.EXISTS $key no$member", "?BF.ADD $key $member", "BF.INFO $key", renamings[1]}},
	{"bloom", bigFilters, whole, []string{"COPY $key copy REPLACE", "DUMP $key"}},
	{"bloom/arguments", arguments, whole, []string{"?BF.MADD $key ...$member; ?BF.MEXISTS $key ...$member; DEL $key"}},
}

// pubSubFamilies grow in their subscribers.
var pubSubFamilies = []struct {
	group        string
	subscribers  int
	subscription string
	operations   []string
}{
	{"pubsub/subscribers", 20, "SUBSCRIBE news:0", []string{"PUBLISH $key $value"}},
	{"pubsub/subscribers", 20, "PSUBSCRIBE news:?", []string{"pattern=PUBLISH $key $value"}},
	{"pubsub/subscribers", 20, "SSUBSCRIBE news:0", []string{"SPUBLISH $key $value"}},
	{"pubsub/channels", 50, "SUBSCRIBE other:$n", []string{"?PUBLISH $key $value", "numsub=PUBSUB NUMSUB other:1", "list=PUBSUB CHANNELS *1"}},
	{"pubsub/patterns", 50, "PSUBSCRIBE other:$n:*", []string{"?PUBLISH $key $value", "numpat=PUBSUB NUMPAT"}},
}

// scalingScripts stand in for commands that depend on an earlier reply.
var scalingScripts = map[string]string{
	"deliver": `redis.pcall('XGROUP', 'CREATE', KEYS[1], 'workers', 0, 'MKSTREAM')
redis.call('XADD', KEYS[1], ARGV[1], 'n', 1)
return redis.call('XREADGROUP', 'GROUP', 'workers', ARGV[2], 'STREAMS', KEYS[1], '>')`,
	"popAndAdd":    `return redis.call('SADD', KEYS[1], unpack(redis.call('SPOP', KEYS[1], 2)))`,
	"addAndDelete": `return redis.call('XDEL', KEYS[1], redis.call('XADD', KEYS[1], '*', 'n', 1))`,
	"addAndTrim":   `return redis.call('XADD', KEYS[1], 'MAXLEN', redis.call('XLEN', KEYS[1]), '*', 'n', 1)`,
	"countKeys":    `return #ARGV`,
}

const (
	ofNumbers = "for i = 1, n do t[i] = i * 7919 % n end "
	ofFields  = "for i = 1, n do t['k' .. i] = i end "
	walk      = " for _ in pairs(t) do end "
)

// tablePrograms each work on a table t, in n steps.
var tablePrograms = map[string]string{
	"append":          "for i = 1, n do t[#t + 1] = i end",
	"insert":          "for i = 1, n do table.insert(t, i) end",
	"remove":          ofNumbers + "for i = 1, n do table.remove(t) end",
	"pop":             ofNumbers + "for i = 1, n do t[#t] = nil end",
	"refill":          ofNumbers + "for i = 1, n do t[i] = nil end for i = 1, n do t[#t + 1] = i end",
	"downwards":       "for i = n, 1, -1 do t[i] = i end",
	"scattered":       "for i = 1, n do t[i * 7919] = i end",
	"fields":          ofFields,
	"ipairs":          ofNumbers + "for _ in ipairs(t) do end",
	"pairs":           ofFields + walk,
	"clear":           ofFields + "for k in pairs(t) do t[k] = nil end",
	"sort":            ofNumbers + "table.sort(t)",
	"sortBy":          ofNumbers + "table.sort(t, function(a, b) return a > b end)",
	"concat":          ofNumbers + "table.concat(t, ',')",
	"maxn":            ofNumbers + "table.maxn(t)",
	"unpack":          ofNumbers + "for i = 1, n - 9, 10 do unpack(t, i, i + 9) end",
	"json":            ofFields + "cjson.decode(cjson.encode(t))",
	"msgpack":         ofNumbers + "cmsgpack.unpack(cmsgpack.pack(t))",
	"twoArrays":       "local u = {} for i = 1, n do t[#t + 1] = i if i % 3 > 0 then u[#u + 1] = i end end",
	"lengthOfQueue":   "for i = 1, n do t[i] = i t[i] = nil assert(#t == 0) end",
	"withAClass":      "setmetatable(t, {}) for i = 1, n do t[#t + 1] = i end",
	"queue":           "for i = 1, n do t[i] = i t[i - 5] = nil end",
	"churnFields":     "for i = 1, n do t['k' .. i] = i t['k' .. i - 5] = nil" + walk + "end",
	"churnElements":   "for i = 1, n do t[i] = i t[i - 5] = nil" + walk + "end",
	"churnDownwards":  "for i = n, 1, -1 do t[i] = i t[i + 5] = nil" + walk + "end",
	"churnScattered":  "for i = 1, n do t[i * 7919] = i t[(i - 5) * 7919] = nil" + walk + "end",
	"churnEncoded":    "for i = 1, n do t['k' .. i] = i t['k' .. i - 5] = nil cjson.encode(t) end",
	"churnWithAClass": "setmetatable(t, {}) for i = 1, n do t[i] = i t[i - 5] = nil" + walk + "end",
	"isEmpty":         "for i = 1, n do t[i] = i assert(next(t)) t[i] = nil assert(not next(t)) end",
}

func tableProgram(name string) string {
	if tablePrograms[name] == "" {
		return ""
	}
	return "local t, n = {}, tonumber(ARGV[1]) " + tablePrograms[name] + " return n"
}

// tableFamilies run each program below the 32,767 elements of the machine's array part, and across them.
func tableFamilies() []family {
	var operations []string
	for _, name := range slices.Sorted(maps.Keys(tablePrograms)) {
		operations = append(operations, name+"=EVAL $"+name+" 0 $size")
	}
	return []family{{"tables/short", dataset{"none", 1, 1, 3000, ""}, whole, operations}, {"tables/long", dataset{"none", 1, 1, 10_000, ""}, whole, operations}}
}
