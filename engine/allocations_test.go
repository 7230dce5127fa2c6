package engine

import (
	"bytes"
	"testing"

	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/resp"
	"github.com/tiercel-cache/tiercel/internal/store"
)

func TestUsualCommandsAllocateNothing(t *testing.T) {
	e := New(Options{})
	defer e.Close()
	conn, calls, out := e.Open(new(store.Client)), make([]store.Call, 1), new(resp.Writer)
	for _, request := range []string{
		"HSET h a 1 b 2", "HGETALL h", "HVALS h", "HINCRBY h a 1", "HRANDFIELD h 1", "HSCAN h 0",
		"HSETEX t EX 100 FIELDS 2 a 1 b 2", "HEXPIRE t 200 FIELDS 1 a", "HGETALL t", "HDEL t a",
		"RPUSH l 1234567", "LSET l 0 text", "LRANGE l 0 -1", "LMOVE l l LEFT RIGHT", "LPOP l",
		"SADD s a b c", "SMEMBERS s", "SRANDMEMBER s 2", "SADD i 1 2 3", "SMEMBERS i", "SRANDMEMBER i -2",
		"ZADD z 1 a 2.5 b", "ZINCRBY z 1 a", "ZRANGE z 0 -1 WITHSCORES", "ZMSCORE z a b c", "ZRANDMEMBER z 1 WITHSCORES", "ZSCAN z 0",
		"XADD x * a 1", "XRANGE x - + COUNT 2", "XREVRANGE x + - COUNT 2",
		"SORT s ALPHA", "PFADD p a", "PFMERGE q p", "PFCOUNT p q", "SETBIT b 9 1", "BITCOUNT b",
	} {
		args := bytes.Fields([]byte(request))
		run := func() {
			calls[0], out.Buf = store.Call{Request: store.Request{Spec: command.Lookup(args[0]), Args: args}}, out.Buf[:0]
			conn.Do(calls, out)
		}
		// The average is rounded down, and the least of three is taken, since other goroutines count too.
		allocations := min(testing.AllocsPerRun(200, run), testing.AllocsPerRun(200, run), testing.AllocsPerRun(200, run))
		if allocations > 0 || out.Buf[0] == '-' {
			t.Errorf("%s allocates %v times and answers %q", request, allocations, out.Buf)
		}
	}
}
