package readthrough

import (
	"strings"
	"testing"
	"time"

	"github.com/tiercel-cache/tiercel/e2e/testenv"
)

// An application with a sliding expiry would otherwise keep an old value for as long as it reads it.
func TestRenewalDoesNotProlongACacheAsideValue(t *testing.T) {
	eachDeployment(t, testenv.MySQL, testenv.MariaDB, cartTable, func(d *deployment) {
		r, _ := d.start("fill_window: 50ms\n" + stockPolicy)
		r.settle("stock:1")
		script := func(commands ...string) {
			var calls []string
			for _, command := range commands {
				calls = append(calls, "redis.call('"+strings.ReplaceAll(command, " ", "', '")+"')")
			}
			r.check(r.client.Eval(d.t.Context(), strings.Join(calls, " ")+" return 1", []string{"stock:1"}).Err())
		}
		for _, renewal := range []string{
			"EXPIRE stock:1 2000", "PEXPIRE stock:1 2000000", "EXPIREAT stock:1 99999999999", "PEXPIREAT stock:1 99999999999999",
			"PERSIST stock:1", "GETEX stock:1 EX 2000", "GETEX stock:1 PERSIST",
		} {
			r.want("SET stock:1 old EX 1000", "OK")
			r.do(renewal)
			r.wantLife("stock:1", 500*time.Second, 1000*time.Second)
			r.pipeline("MULTI", renewal, "EXEC")
			r.wantLife("stock:1", 500*time.Second, 1000*time.Second)
			script(renewal)
			r.wantLife("stock:1", 500*time.Second, 1000*time.Second)
			r.want("GET stock:1", "old")
		}

		// A new value starts a new life, which may be set in a second step.
		r.want("SET stock:1 new", "OK", "EXPIRE stock:1 2000", "1")
		r.wantLife("stock:1", 1500*time.Second, 2000*time.Second)
		script("DEL stock:1", "HSET stock:1 a b", "EXPIRE stock:1 3000")
		r.wantLife("stock:1", 2500*time.Second, 3000*time.Second)
		r.want("EXPIRE stock:1 0", "1", "EXISTS stock:1", "0")
	})
}
