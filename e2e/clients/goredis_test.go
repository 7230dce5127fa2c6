package clients

import (
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
)

func TestGoRedis(t *testing.T) {
	inBothModes(t, func(t *testing.T, s sidecar) {
		ctx, client := t.Context(), redis.NewClient(&redis.Options{Addr: s.addr})
		defer client.Close()

		shows(t, "["+bakery+" <nil>]")(client.MGet(ctx, "shop:1", "shop:2").Result())
		shows(t, "map[id:1 name:Corner Bakery]")(client.HGetAll(ctx, "fields:1").Result())
		s.rename()
		shows(t, "OK")(client.Do(ctx, "CACHE.SYNC").Result())
		shows(t, renamed)(client.Get(ctx, "shop:1").Result())

		shows(t, "OK")(client.Set(ctx, "bytes", "\x00\xff\r\n", time.Hour).Result())
		shows(t, "\x00\xff\r\n")(client.Get(ctx, "bytes").Result())
		shows(t, "1")(client.ZAdd(ctx, "scores", redis.Z{Score: 1.5, Member: "a"}).Result())
		shows(t, "[{1.5 a}]")(client.ZRangeWithScores(ctx, "scores", 0, -1).Result())
		shows(t, "2")(redis.NewScript("return redis.call('INCRBY', KEYS[1], 2)").Run(ctx, client, []string{"count"}).Result())

		shows(t, redis.TxFailedErr.Error())(nil, client.Watch(ctx, func(tx *redis.Tx) error {
			client.Incr(ctx, "count")
			_, err := tx.TxPipelined(ctx, func(queue redis.Pipeliner) error { return queue.Del(ctx, "count").Err() })
			return err
		}, "count"))
		shows(t, "[incr count: 4 rpush jobs first: 1]")(client.TxPipelined(ctx, func(queue redis.Pipeliner) error {
			queue.Incr(ctx, "count")
			queue.RPush(ctx, "jobs", "first")
			return nil
		}))
		shows(t, "[jobs first]")(client.BLPop(ctx, 0, "jobs").Result())

		news := client.Subscribe(ctx, "news")
		defer news.Close()
		shows(t, "subscribe: news")(news.Receive(ctx))
		shows(t, "1")(client.Publish(ctx, "news", "open").Result())
		shows(t, "Message<news: open>")(news.ReceiveMessage(ctx))
	})
}
