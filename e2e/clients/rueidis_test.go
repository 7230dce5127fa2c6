package clients

import (
	"testing"
	"time"

	"github.com/redis/rueidis"

	"github.com/tiercel-cache/tiercel/e2e/resptest"
)

func TestRueidisWithItsClientCache(t *testing.T) {
	inBothModes(t, func(t *testing.T, s sidecar) {
		ctx := t.Context()
		client, err := rueidis.NewClient(rueidis.ClientOption{InitAddress: []string{s.addr}})
		if err != nil {
			t.Fatal(err)
		}
		defer client.Close()
		awaitCached := func(key, want string) {
			t.Helper()
			eventually(t, key+" to be "+want+" in the client's cache", func() bool {
				reply := client.DoCache(ctx, client.B().Get().Key(key).Cache(), time.Hour)
				got, err := reply.ToString()
				if err != nil && !rueidis.IsRedisNil(err) {
					t.Fatal(err)
				}
				return got == want && reply.IsCacheHit()
			})
		}

		awaitCached("shop:1", bakery)
		// A missing row is asked for until the insert, or cached and then invalidated.
		shows(t, rueidis.Nil.Error())(client.DoCache(ctx, client.B().Get().Key("shop:2").Cache(), time.Hour).ToString())
		s.rename()
		awaitCached("shop:1", renamed)
		s.db.Exec("INSERT INTO shop VALUES (2, 'New')")
		awaitCached("shop:2", `{"id":2,"name":"New"}`)

		shows(t, "OK")(client.Do(ctx, client.B().Set().Key("plain").Value("old").Build()).ToString())
		awaitCached("plain", "old")
		resptest.Dial(t, s.addr).Play("SET plain new => OK")
		awaitCached("plain", "new")

		fields := client.DoMultiCache(ctx,
			rueidis.CT(client.B().Hgetall().Key("fields:1").Cache(), time.Hour),
			rueidis.CT(client.B().Hget().Key("fields:2").Field("name").Cache(), time.Hour))
		shows(t, "map[id:1 name:Renamed]")(fields[0].AsStrMap())
		shows(t, "New")(fields[1].ToString())
		shows(t, "1")(rueidis.NewLuaScript("return redis.call('RPUSH', KEYS[1], 'first')").Exec(ctx, client, []string{"jobs"}, nil).AsInt64())
		shows(t, "[jobs first]")(client.Do(ctx, client.B().Blpop().Key("jobs").Timeout(0).Build()).AsStrSlice())
	})
}
