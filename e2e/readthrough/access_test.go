package readthrough

import (
	"testing"
	"time"

	"github.com/tiercel-cache/tiercel/e2e/resptest"
)

const shopPolicy = `policies: [{key: "shop:<id>", table: shop, load: json}]`

func TestARefusedReadLoadsNothing(t *testing.T) {
	each(t, shopTable, shopPolicy, func(r *rig) {
		c := resptest.Dial(r.t, r.Addr)
		c.Play("ACL SETUSER app on nopass ~shop:2 +@all => OK")
		c.Play("AUTH app x => OK")
		r.equal("queries", r.queriesOf(func() { c.Play("GET shop:1 => -NOPERM...\n MGET shop:2 shop:1 => -NOPERM...") }), int64(0))
		c.Play(`GET shop:2 => "{...`)
	})
}

func TestWaitingForMySQLIsSlow(t *testing.T) {
	each(t, shopTable, shopPolicy, func(r *rig) {
		r.want("CONFIG SET slowlog-log-slower-than 30000", "OK")
		unlock := r.lockTable("shop")
		c := resptest.Dial(r.t, r.Addr)
		c.Send("PING", "GET shop:1")
		c.Expect("PONG") // is sent once the GET is parked
		time.Sleep(30 * time.Millisecond)
		unlock()
		c.Expect(`"{...`)
		r.wantWithin("SLOWLOG GET", "[GET shop:1]")
	})
}
