package readthrough

import (
	"strings"
	"testing"

	"github.com/tiercel-cache/tiercel/e2e/testenv"
)

const (
	stockPolicy = `policies: [{key: "stock:<id>", table: cart}]`
	unfilled    = "fill it from the database first"
)

func TestAmendingAMissingKeyIsRefused(t *testing.T) {
	eachDeployment(t, testenv.MariaDB, testenv.MySQL, cartTable, func(d *deployment) {
		r, c := d.start(stockPolicy)
		r.want("SET stock:1 100", "OK", "DECR stock:1", "99")
		r.commit("UPDATE cart SET name = 'new' WHERE id = 1")
		for _, command := range []string{
			"DECR K", "DECRBY K 2", "INCR K", "INCRBY K 2", "INCRBYFLOAT K 0.5", "HINCRBY K f 1", "HINCRBYFLOAT K f 1", "ZINCRBY K 1 m",
			"ZADD K ch incr 1 m", "APPEND K x", "SETRANGE K 3 x", "SETBIT K 7 1", "BITFIELD K GET u8 0 INCRBY u8 0 1", "BITFIELD K SET u8 0 1",
		} {
			r.wantWithin(strings.Replace(command, " K", " stock:1", 1), unfilled, "stock:<id>")
			script := "return redis.call('" + strings.ReplaceAll(strings.Replace(command, " K", " stock:1", 1), " ", "', '") + "')"
			contains(d.t, show(r.client.Eval(d.t.Context(), script, []string{"stock:1"}).Result()), unfilled)
			r.want("EXISTS stock:1", "0")
		}
		c.Play(`
			MULTI              => OK
			DECR stock:1       => QUEUED
			EXISTS stock:1     => QUEUED
			SET stock:1 7 NX   => QUEUED
			DECR stock:1       => QUEUED
			EXEC               => [-ERR the key is not cached, and under the policy "stock:<id>" a missing value is not an empty one; ` + unfilled + ` 0 OK 6]`)

		// These are how an application fills a key.
		r.want("HSET stock:2 a 1", "1", "HINCRBY stock:2 b 5", "5", "RPUSH stock:3 a", "1", "SADD stock:4 a", "1",
			"ZADD stock:5 1 incr", "1", "ZINCRBY stock:5 2 m", "2", "BITFIELD stock:6 GET u8 0", "[0]", "INCR stock:total", "1")
	})
}
