package pipelining

import (
	"fmt"
	"math/rand/v2"
	"strings"

	"github.com/tiercel-cache/tiercel/internal/resp"
)

// In a template K is a key, V a value and F a field; a semicolon parts requests.
var templates = []string{
	"GET K", "MGET K K", "MGET K K K", "EXISTS K K", "STRLEN K", "TYPE K", "GETRANGE K 0 3",
	"SET K V", "SET K V GET", "SET K V NX", "SET K V XX GET", "SET K V EX 9000", "SET K V IFEQ V", "SET K V V",
	"SETEX K 9000 V", "SETNX K V", "GETSET K V", "GETEX K", "GETEX K EX 9000", "GETDEL K",
	"MSET K V", "MSET K V K V", "MSET K V K V K V", "MSETNX K V K V", "MSET K V K",
	"INCR K", "APPEND K V", "DEL K", "UNLINK K K", "EXPIRE K 9000", "PERSIST K", "RENAME K K", "COPY K K REPLACE",
	"HGET K F", "HMGET K F F", "HGETALL K", "HSET K F V", "HSET K F V F V", "HMSET K F V", "HSETNX K F V", "HDEL K F",
	"RPUSH K V V", "LRANGE K 0 -1", "LPOP K", "ZADD K 1 V", "ZRANGE K 0 -1",
	"ECHO V", "PING", "PUBLISH V V", "GET", "NOSUCH V",
	"EVAL return(redis.call('GET',KEYS[1])) 1 K", "EVAL return(redis.pcall('MSET',KEYS[1],ARGV[1],KEYS[2],ARGV[1])) 2 K K V",
	"MULTI; MSET K V K V; MSET K V K V; GET K; EXEC", "MULTI; GETSET K V; DEL K; HGETALL K; EXEC", "WATCH K; SET K V; MULTI; GET K; EXEC",
}

// stateChanges are drawn less often, so that each state lasts a while.
var stateChanges = []string{
	"MULTI", "EXEC", "EXEC", "DISCARD", "WATCH K", "UNWATCH", "SELECT 1", "SELECT 0", "SELECT 0", "SELECT 0", "HELLO 3", "HELLO 2",
	"AUTH limited secret", "AUTH secret", "AUTH secret", "AUTH limited wrong", "RESET; GET K; AUTH secret",
}

var keyPatterns = []string{
	"plain:%d", "plain:%d", "plain:%d", "near:%d", "json:%d", "hash:%d", "value:%d", "rows:%d", "aside:%d", "pages:%d:a", "once:%d",
	"ignored:%d", "ignored:%d", "ignoredjson:%d", "ignoredhash:%d", "ignoredrows:%d",
}

const idsPerPattern = 4 // the last has no row

var values = []string{
	"7", "", "text", "FLUSHALL", "GET", "MULTI", "EXEC", "QUIT", "NX", "DEL plain:1", "\r\nFLUSHALL\r\n", "*1\r\n$8\r\nFLUSHALL\r\n",
	"*2\r\n$3\r\nDEL\r\n$7\r\nplain:1\r\n", "$-1\r\n", strings.Repeat("FLUSHALL\r\n", 300),
}

var fields = []string{"id", "name", "FLUSHALL"}

type request struct {
	args []string
	wire []byte
}

// generate returns at least n requests. They come in runs of one template, as real pipelines do.
func generate(random *rand.Rand, n int) (requests []request) {
	for len(requests) < n {
		template, times := pick(random, templates), 1+random.IntN(4)
		if random.IntN(8) == 0 {
			template, times = pick(random, stateChanges), 1
		}
		for range times {
			for part := range strings.SplitSeq(template, ";") {
				requests = append(requests, fill(random, strings.Fields(part)))
			}
		}
	}
	return requests
}

func fill(random *rand.Rand, words []string) request {
	args, inline := make([][]byte, len(words)), random.IntN(20) == 0
	for i, word := range words {
		switch word {
		case "K":
			words[i] = fmt.Sprintf(pick(random, keyPatterns), 1+random.IntN(idsPerPattern))
		case "V":
			words[i] = pick(random, values)
		case "F":
			words[i] = pick(random, fields)
		}
		args[i] = []byte(words[i])
		inline = inline && words[i] != "" && !strings.ContainsAny(words[i], " '\r")
	}
	if inline {
		return request{words, []byte(strings.Join(words, " ") + "\r\n")}
	}
	var w resp.Writer
	w.Command(args...)
	return request{words, w.Buf}
}

func pick(random *rand.Rand, choices []string) string { return choices[random.IntN(len(choices))] }
