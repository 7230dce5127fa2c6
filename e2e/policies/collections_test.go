package policies

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/tiercel-cache/tiercel/e2e/resptest"
	"github.com/tiercel-cache/tiercel/e2e/testenv"
)

const scores = `CREATE TABLE score (id INT AUTO_INCREMENT PRIMARY KEY, game INT, player VARCHAR(40), points DOUBLE, KEY (game));`

const collections = `
policies:
  - {key: "set:<game>", table: score, load: set, columns: [player]}
  - {key: "zset:<game>", table: score, load: zset, columns: [player, points]}
  - {key: "map:<game>", table: score, load: map, columns: [player, points]}
  - {key: "list:<game>", load: list, query: "SELECT player FROM score WHERE game = <game> ORDER BY points DESC, id"}
`

// reads has every command that reads a collection, with # for the game. Those that start with ~ answer in any order.
var reads = strings.Split(`TYPE set:#; TYPE zset:#; TYPE list:#; TYPE map:#; EXISTS set:# zset:# list:# map:#; GET set:#; LLEN zset:#; SCARD map:#
~SMEMBERS set:#; SCARD set:#; SISMEMBER set:# p1; SMISMEMBER set:# p2 none; ~SRANDMEMBER set:# 1000; ~SSCAN set:# 0 MATCH p1* COUNT 10000
~SINTER set:# set:1; ~SUNION set:# own; ~SDIFF set:# set:1; SINTERCARD 2 set:# own; SORT_RO set:# ALPHA LIMIT 0 3
SUNIONSTORE out set:# own; ~SMEMBERS out; TTL out; SINTERSTORE out set:# own; SDIFFSTORE out set:# own
ZCARD zset:#; ZSCORE zset:# p1; ZMSCORE zset:# p2 none; ZRANK zset:# p2; ZREVRANK zset:# p2; ZCOUNT zset:# 1 +inf; ZRANGE zset:# 0 -1 WITHSCORES
ZREVRANGE zset:# 0 2; ZRANGEBYSCORE zset:# (1 9 LIMIT 1 2; ZREVRANGEBYSCORE zset:# 9 1; ZRANGE zset:# 9 0 BYSCORE REV; ZLEXCOUNT zset:# - +
ZRANGEBYLEX zset:# - + LIMIT 0 1; ZREVRANGEBYLEX zset:# + - LIMIT 0 1; ~ZRANDMEMBER zset:# 1000; ~ZSCAN zset:# 0 MATCH p1* COUNT 10000
ZUNION 2 zset:# set:1 WITHSCORES; ZINTER 2 zset:# zset:1; ZDIFF 2 zset:# own; ZINTERCARD 2 zset:# own
ZUNIONSTORE out 2 zset:# own; ZINTERSTORE out 2 zset:# own; ZDIFFSTORE out 2 zset:# own; ZRANGESTORE out zset:# 0 1; ZRANGE out 0 -1 WITHSCORES
LLEN list:#; LRANGE list:# 0 -1; LINDEX list:# -1; LPOS list:# p2; SORT list:# ALPHA DESC LIMIT 0 2; SORT list:# BY nosort STORE out
~HGETALL map:#; HLEN map:#; HGET map:# p1; HMGET map:# p2 none; HEXISTS map:# p1; HSTRLEN map:# p1; ~HKEYS map:#; ~HVALS map:#
~HRANDFIELD map:# 1000; ~HSCAN map:# 0 MATCH p1* COUNT 10000`, "\n")

// TestCollectionsReadAsOnRedis compares with a Redis that holds the same elements: a few, many, and none.
func TestCollectionsReadAsOnRedis(t *testing.T) {
	each(t, scores, collections, func(r *rig) {
		redis := resptest.Dial(r.t, testenv.StartRedis(r.t, testenv.Redis).Addr)
		var rows []string
		for game, size := range []int{0, 3, 600} {
			for i := range size {
				rows = append(rows, fmt.Sprintf("(%d, 'p%d', %d.5)", game, i, i))
				redis.Send(fmt.Sprintf("SADD set:%d p%d", game, i), fmt.Sprintf("ZADD zset:%d %d.5 p%[2]d", game, i),
					fmt.Sprintf("LPUSH list:%d p%d", game, i), fmt.Sprintf("HSET map:%d p%d %[2]d.5", game, i))
				redis.Expect("1", "1", fmt.Sprint(i+1), "1")
			}
		}
		r.commit("INSERT INTO score (game, player, points) VALUES " + strings.Join(rows, ", "))
		redis.Do("SADD own p1 other")
		r.do("SADD own p1 other")
		for game := range 3 {
			for read := range strings.SplitSeq(strings.ReplaceAll(strings.Join(reads, "; "), "#", fmt.Sprint(game)), "; ") {
				compareRead(r, redis, read)
			}
		}
		r.wantKept("EXISTS set:2 zset:2 list:2 map:2 set:0 zset:0 list:0 map:0 => 4")
		r.want(`CACHE.VERIFY MATCH *:2 => ["checked" 4 "mismatched" 0 "keys" []]`)
		r.commit("DELETE FROM score")
		r.want("EXISTS set:1 zset:1 list:1 map:1 set:2 zset:2 list:2 map:2 => 0")
	})
}

// compareRead sends a command alone, in a transaction and in a script, each first with its keys dropped and then cached.
func compareRead(r *rig, redis *resptest.Client, read string) {
	read, unordered := strings.CutPrefix(read, "~")
	keys := slices.DeleteFunc(strings.Fields(read), func(word string) bool { return !strings.Contains(word, ":") })
	script := fmt.Sprintf(`EVAL "local r = redis.pcall(unpack(ARGV)) return r" %d %s %s`, len(keys), strings.Join(keys, " "), read)
	for i, commands := range [][]string{{read}, {"MULTI", read, "EXEC"}, {script}} {
		ask := func(c *resptest.Client) (reply string) {
			c.Send(commands...)
			for range commands {
				reply = c.Next()
			}
			if unordered {
				reply = strings.Join(slices.Sorted(strings.FieldsFuncSeq(reply, func(r rune) bool { return strings.ContainsRune("[ ]", r) })), " ")
			}
			return reply
		}
		c, want := r.clients[i%len(r.clients)], ask(redis)
		if len(keys) > 0 {
			c.Do("DEL " + strings.Join(keys, " "))
		}
		for _, state := range []string{"missing", "cached"} {
			if got := ask(c); got != want {
				r.t.Errorf("%s, %s:\n got %.300s\nwant %.300s", commands, state, got, want)
			}
		}
	}
}

func TestCollectionsOfAwkwardRows(t *testing.T) {
	each(t, scores+`INSERT INTO score (game, player, points) VALUES (1, 'ann', 1), (1, 'ann', 3), (1, 'Ann', 2), (1, NULL, 9), (1, 'bob', NULL), (1, '', -0e0),
		(2, 'ann', 1e300), (2, 'ann', 1e300), (2, 'bob', 0.1), (3, NULL, NULL)`, collections+`
  - {key: "wide:<game>", table: score, load: set, query: "SELECT player, points FROM score WHERE game = <game>"}
  - {key: "narrow:<game>", table: score, load: map, query: "SELECT player FROM score WHERE game = <game>"}
  - {key: "swapped:<game>", table: score, load: zset, columns: [points, player]}
  - {key: "kept:<game>", table: score, load: zset, columns: [player, points], writes: ignore}
`, func(r *rig) {
		r.wantKept(`
			SORT set:1 ALPHA LIMIT 0 1 => [""]
			SMISMEMBER set:1 ann Ann bob => [1 1 1]
			SCARD set:1 => 4
			ZRANGE zset:1 0 -1 WITHSCORES => ["" "0" "Ann" "2" "ann" "3"]
			LRANGE list:1 0 -1 => ["ann" "Ann" "ann" "" "bob"]
			HLEN map:2 => 2
			ZCOUNT zset:2 0.1 1e300 => 2
			EXISTS set:3 zset:3 list:3 map:3 => 0`)
		r.wantError("HGETALL map:1", `two rows give the field "ann" different values`)
		r.wantError("SCARD wide:1", "load: set needs a query that selects one column, not 2")
		r.wantError("HLEN narrow:1", "a field and its value, not 1")
		r.wantError("ZCARD swapped:1", "needs a number for a score, and player is none")
		for _, write := range []string{"SADD set:1 x", "SPOP set:1", "SMOVE set:1 own ann", "ZPOPMIN zset:1", "BLPOP list:1 1", "ZUNIONSTORE zset:1 1 own", "ZINCRBY kept:1 1 ann"} {
			r.wantError(write, ":<game>")
		}
		r.want(`
			ZADD kept:1 GT 7 eve => 1
			EVAL "return redis.call('ZREM', KEYS[1], 'ann')" 1 kept:1 => 1
			ZRANGE kept:1 0 -1 => ["" "Ann" "ann"]`)

		r.commit("UPDATE score SET game = 3 WHERE player = 'bob' AND game = 2")
		r.wantCached("SCARD set:1 => 4")
		r.wantKept(`
			SMEMBERS set:2 => ["ann"]
			ZRANGE zset:3 0 -1 => ["bob"]
			LRANGE list:3 0 -1 => ["bob"]
			HGETALL map:3 => ["bob" "0.1"]`)
	})
}

func TestACollectionPastTheLimitIsRefused(t *testing.T) {
	const digits = "(SELECT 0 d UNION SELECT 1 UNION SELECT 2 UNION SELECT 3 UNION SELECT 4 UNION SELECT 5 UNION SELECT 6 UNION SELECT 7)"
	each(t, `CREATE TABLE n (n INT PRIMARY KEY); INSERT INTO n SELECT a.d*64 + b.d*8 + c.d FROM `+digits+" a, "+digits+" b, "+digits+" c", `
max_memory: 256mb
policies:
  - {key: "pairs:<below>", load: set, query: "SELECT a.n*512 + b.n FROM n a, n b WHERE a.n < <below>"}
`, func(r *rig) {
		r.wantError("SCARD pairs:512", "larger than the limit")
		r.wantKept("SCARD pairs:20 => 10240")
	})
}

func TestALargeCollectionIsNotFetchedForEachRead(t *testing.T) {
	var rows []string
	for i := range 300 {
		rows = append(rows, fmt.Sprintf("(1, 'p%d', %[1]d)", i))
	}
	each(t, scores+"INSERT INTO score (game, player, points) VALUES "+strings.Join(rows, ", "), collections, func(r *rig) {
		if r.upstream == nil {
			r.t.Skip("the engine holds the collection itself")
		}
		direct := resptest.Dial(r.t, r.upstream.Addr)
		next := 0
		r.await("reads that fetch nothing", func() bool {
			direct.Do("CONFIG RESETSTAT")
			for range 10 {
				next++
				r.want(fmt.Sprintf("ZRANK zset:1 p%d => %[1]d\nZSCORE zset:1 absent%d => nil", next%300, next))
			}
			return !strings.Contains(direct.Do("INFO commandstats"), "cmdstat_zrange:") || r.t.Failed()
		})
		r.clients[0].Send("ZSCORE zset:1 none", "HELLO 3", "ZSCORE zset:1 none", "HELLO 2")
		for i, want := range []string{"$-1\r\n", "%", "_\r\n", "*"} {
			if got := r.clients[0].ReadRaw(); !strings.HasPrefix(got, want) {
				r.t.Errorf("reply %d is %q, want %q", i, got, want)
			}
		}

		direct.Do("UNLINK zset:1") // as an eviction does
		r.wantKept("ZRANK zset:1 p298 => 298")
		r.commit("UPDATE score SET points = -1 WHERE player = 'p299'")
		r.wantKept("ZRANK zset:1 p299 => 0")
		direct.Do("ZINCRBY zset:1 1000 p297")
		for _, c := range r.clients {
			c.Await("ZRANK zset:1 p297", "298")
		}
		r.want(`EVAL "return redis.call('ZRANK', KEYS[1], 'p297')" 1 zset:1 => 298`)
		direct.Play("ZRANK zset:1 p297 => 299") // it is now the other client's value, and is kept
	})
}
