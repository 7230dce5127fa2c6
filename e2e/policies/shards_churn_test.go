package policies

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tiercel-cache/tiercel/e2e/resptest"
)

var churnRounds = flag.Int("churn-rounds", 8, "how many rounds of changes TestTenantsComeAndGo makes")

// Tenants are dropped, made again and changed while clients keep their keys cached.
func TestTenantsComeAndGo(t *testing.T) {
	eachUnstarted(t, func(r *rig) {
		names := []string{"a", "b", "c"}
		r.createTenants(names...)
		r.start(r.tenants(`policies: [{key: "<tenant>:<id>", table: "t_<tenant>.account", load: value, columns: [name]}]`))
		var readers sync.WaitGroup
		var done atomic.Bool
		defer readers.Wait()
		defer done.Store(true)
		for _, s := range r.sidecars {
			c := resptest.Dial(r.t, s.Addr)
			readers.Go(func() {
				for i := 0; !done.Load(); i++ {
					c.Do("GET " + names[i%len(names)] + ":1")
					time.Sleep(time.Millisecond)
				}
			})
		}

		random, want := rand.New(rand.NewPCG(1, 2)), map[string]string{"a": "a one", "b": "b one", "c": "c one"}
		for round := range *churnRounds {
			for step := range 3 {
				switch name := names[random.IntN(len(names))]; {
				case want[name] == "":
					r.createTenants(name)
					want[name] = name + " one"
				case random.IntN(2) == 0:
					r.db.Exec(r.tenants("DROP DATABASE t_" + name))
					want[name] = ""
				default:
					want[name] = fmt.Sprint(round, ".", step)
					r.db.Exec(r.tenants("UPDATE t_"+name+".account SET name = ?"), want[name])
				}
			}
			r.sync()
			for _, name := range names {
				if want[name] == "" {
					r.wantError("GET "+name+":1", "no table")
				} else {
					r.wantKept(fmt.Sprintf("GET %s:1 => %q", name, want[name]))
				}
			}
		}
	})
}
