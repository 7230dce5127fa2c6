package dashboard_test

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"sync"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/tiercel-cache/tiercel/e2e/testenv"
)

const (
	shopSchema = `
CREATE TABLE shop (id INT PRIMARY KEY, type_id INT, name VARCHAR(40), sold INT, KEY (type_id));
CREATE TABLE user (id INT PRIMARY KEY, name VARCHAR(40), city VARCHAR(40), bio TEXT);
INSERT INTO shop SELECT seq, seq % 400, CONCAT('Shop ', seq), 0 FROM seq_1_to_20000;
INSERT INTO user SELECT seq, CONCAT('User ', seq), 'Lisbon', REPEAT('.', 120) FROM seq_1_to_20000`
	shopPolicies = `
policies:
  - {key: "shop:<id>", table: shop, load: json}
  - {key: "user:<id>", table: user, load: hash}
  - {key: "type:<type_id>:shops", table: shop, load: rows, columns: [id, name]}`
)

// browse plays a shop's visitors for a minute, and goes on until stop.
func browse(t *testing.T, addr string, db *testenv.Database) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	client := redis.NewClient(&redis.Options{Addr: addr, Password: password, ClientName: "shop-api"})
	popular := rand.NewZipf(rand.New(rand.NewPCG(1, 1)), 1.25, 3, 21000)
	var visiting sync.WaitGroup
	visiting.Go(func() {
		for began := time.Now(); ctx.Err() == nil; time.Sleep(10 * time.Millisecond) {
			visits := client.Pipeline()
			for range int(30 + 8*math.Sin(time.Since(began).Seconds()/6)) {
				shop, user := popular.Uint64(), popular.Uint64()
				visits.Get(ctx, fmt.Sprint("shop:", shop+1))
				visits.Get(ctx, fmt.Sprint("shop:", popular.Uint64()+1))
				visits.HGetAll(ctx, fmt.Sprint("user:", user+1))
				switch rand.IntN(12) {
				case 0:
					visits.Get(ctx, fmt.Sprint("type:", shop%400, ":shops"))
				case 1:
					visits.ZIncrBy(ctx, "likes:ranking", 1, fmt.Sprint("shop:", rand.IntN(20000)))
				case 2:
					visits.XAdd(ctx, &redis.XAddArgs{Stream: "orders", Values: []any{"shop", shop, "user", user}})
				case 3:
					visits.SAdd(ctx, fmt.Sprint("follows:", user), rand.IntN(20000))
				case 4:
					visits.Get(ctx, fmt.Sprint("session:", user))
				}
			}
			_, _ = visits.Exec(ctx) // a missing key is an error here
			_, _ = db.DB.ExecContext(ctx, "UPDATE shop SET sold = sold + 1 WHERE id = ?", popular.Uint64()+50)
		}
	})
	time.Sleep(58 * time.Second)
	return func() {
		cancel()
		visiting.Wait()
		_ = client.Close()
	}
}
