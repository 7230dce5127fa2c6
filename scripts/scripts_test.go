package scripts_test

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/tiercel-cache/tiercel/app/apptest"
	"github.com/tiercel-cache/tiercel/e2e/resptest"
	"github.com/tiercel-cache/tiercel/e2e/testenv"
	"github.com/tiercel-cache/tiercel/scripts"
)

const hour = 3_600_000

type server struct {
	*testing.T
	*redis.Client
	addr string
}

// onBoth runs a test on Tiercel as it starts, and on Redis with the library loaded.
func onBoth(t *testing.T, body func(server)) {
	connect := func(t *testing.T, addr string) server {
		client := redis.NewClient(&redis.Options{Addr: addr, PoolSize: 32, MaxRetries: -1, ReadTimeout: time.Minute, PoolTimeout: time.Minute})
		t.Cleanup(func() { _ = client.Close() })
		return server{t, client, addr}
	}
	t.Run("tiercel", func(t *testing.T) { body(connect(t, apptest.Start(t, "", "--persistence", "none").Addr)) })
	t.Run("redis", func(t *testing.T) {
		s := connect(t, testenv.StartRedis(t, testenv.Redis).Addr)
		if name, err := s.FunctionLoad(t.Context(), scripts.Library).Result(); name != scripts.Name {
			t.Fatal(name, err)
		}
		body(s)
	})
}

func (s server) call(recipe, keys string, args ...any) *redis.Cmd {
	reply := s.FCall(s.Context(), scripts.Prefix+recipe, strings.Fields(keys), args...)
	if reply.Err() != nil {
		s.Errorf("%s: %v", recipe, reply.Err())
	}
	return reply
}

func (s server) numbers(recipe, keys string, args ...any) (numbers [3]int64) {
	reply, _ := s.call(recipe, keys, args...).Int64Slice()
	copy(numbers[:], reply)
	return numbers
}

func (s server) play(transcript string) { resptest.Dial(s.T, s.addr).Play(transcript) }

func together(count int, work func(i int)) {
	var all sync.WaitGroup
	for i := range count {
		all.Go(func() { work(i) })
	}
	all.Wait()
}

func TestFlashSaleSellsEachItemOnceToDifferentBuyers(t *testing.T) {
	onBoth(t, func(s server) {
		s.Set(s.Context(), "stock", 100, 0)
		var ordered atomic.Int64
		together(400, func(i int) { // each of 200 buyers tries twice
			if reply, _ := s.call("flash_sale", "stock buyers orders", i/2, "item", "tea").StringSlice(); slices.Contains(reply, "ordered") {
				ordered.Add(1)
			}
		})
		orders, buyers := s.XRange(s.Context(), "orders", "-", "+").Val(), map[any]bool{}
		for _, order := range orders {
			buyers[order.Values["user"]] = true
		}
		if left := s.Get(s.Context(), "stock").Val(); ordered.Load() != 100 || len(orders) != 100 || len(buyers) != 100 || left != "0" {
			s.Errorf("%d confirmed, %d orders by %d buyers, %s left", ordered.Load(), len(orders), len(buyers), left)
		}
	})
}

func TestFlashSaleChangesNothingUnlessItOrders(t *testing.T) {
	onBoth(t, func(s server) {
		s.play(`
			FCALL tiercel_flash_sale 3 stock buyers orders ann => ["closed"]
			MSET stock 1 orders text => OK
			FCALL tiercel_flash_sale 3 stock buyers orders ann => -WRONGTYPE...
			FCALL tiercel_flash_sale 3 stock buyers buyers ann => -ERR stock, buyers and orders must be different keys...
			FCALL tiercel_flash_sale 3 stock buyers orders ann field => -ERR each field needs a value...
			DEL orders buyers => 1
			FCALL tiercel_flash_sale 3 stock buyers orders ann => ["ordered" ...
			FCALL tiercel_flash_sale 3 stock buyers orders ann => ["duplicate"]
			FCALL tiercel_flash_sale 3 stock buyers orders bob => ["sold_out"]`)
	})
}

func TestLockHasOneHolderAndRisingTokens(t *testing.T) {
	onBoth(t, func(s server) {
		var holders, lastToken atomic.Int64
		together(8, func(owner int) {
			for taken := 0; taken < 10 && !s.Failed(); {
				token := s.numbers("lock", "lock fence", owner, hour)[0]
				if token == 0 {
					time.Sleep(time.Millisecond)
					continue
				}
				if taken++; holders.Add(1) != 1 || lastToken.Swap(token) >= token {
					s.Errorf("token %d: a second holder, or no greater than the last", token)
				}
				if again := s.numbers("lock", "lock fence", owner, hour)[0]; again != token {
					s.Errorf("entering again gave token %d after %d", again, token)
				}
				s.call("unlock", "lock", owner)
				holders.Add(-1)
				s.call("unlock", "lock", owner)
			}
		})
	})
}

func TestLockObeysOnlyItsOwner(t *testing.T) {
	onBoth(t, func(s server) {
		s.play(`
			SET fence 8000000000000000 => OK
			FCALL tiercel_lock 2 lock fence ann 100000 => [8000000000000001 0]
			FCALL tiercel_lock 2 lock fence ann 1 => [8000000000000001 0]
			FCALL tiercel_lock 2 lock fence bob 100000 => [0 ...
			FCALL tiercel_lock_renew 1 lock bob 900000 => 0
			FCALL tiercel_unlock 1 lock bob => -1
			PEXPIRE lock 800000 LT => 0
			FCALL tiercel_lock_renew 1 lock ann 900000 => 1
			PEXPIRE lock 800000 LT => 1
			FCALL tiercel_unlock 1 lock ann => 1
			FCALL tiercel_unlock 1 lock ann => 0
			FCALL tiercel_lock 2 lock fence bob 1 => [8000000000000002 0]
			FCALL tiercel_lock 2 lock fence bob 0.5 => -ERR ttl-ms must be a positive integer...
			FCALL tiercel_lock 1 lock bob 1 => -ERR usage: FCALL tiercel_lock 2 lock counter owner ttl-ms...`)
		resptest.Dial(s.T, s.addr).Await("FCALL tiercel_lock 2 lock fence ann 100000", "[8000000000000003 0]")
	})
}

// limiters gives each one's arguments for so many requests at once, which come back over a period.
var limiters = map[string]func(limit, period int) []any{
	"fixed_window":   func(limit, period int) []any { return []any{limit, period} },
	"sliding_window": func(limit, period int) []any { return []any{limit, period} },
	"token_bucket":   func(limit, period int) []any { return []any{limit, limit, period} },
	"leaky_bucket":   func(limit, period int) []any { return []any{limit, limit, period} },
}

func TestLimitersAdmitExactlyTheirLimit(t *testing.T) {
	onBoth(t, func(s server) {
		for name, args := range limiters {
			var admitted atomic.Int64
			together(120, func(int) {
				answer := s.numbers(name, name, append(args(100, 100*hour), 2)...)
				if admitted.Add(answer[0]); answer[0] == 0 && (answer[1] != 0 || answer[2] < hour) {
					s.Errorf("%s refused with %v", name, answer)
				}
			})
			if ttl := s.PTTL(s.Context(), name).Val(); admitted.Load() != 50 || ttl <= 0 {
				s.Errorf("%s admitted %d at a cost of 2 of 100, and its key lives %v", name, admitted.Load(), ttl)
			}
		}
	})
}

func TestLimitersKeepTheirRateAndTellTheWait(t *testing.T) {
	const limit, period, requests = 5, 40, 20
	onBoth(t, func(s server) {
		for name, args := range limiters {
			began := time.Now()
			for range requests {
				if answer := s.numbers(name, name, args(limit, period)...); answer[0] == 0 {
					time.Sleep(time.Duration(answer[2]) * time.Millisecond)
					if s.numbers(name, name, args(limit, period)...)[0] == 0 {
						s.Fatalf("%s still refuses after the %d ms that it asked for", name, answer[2])
					}
				}
			}
			if took, least := time.Since(began), (requests/limit-1)*period*time.Millisecond; took < least-time.Millisecond {
				s.Errorf("%s admitted %d in %v", name, requests, took)
			}
		}
	})
}

func TestLeakyBucketSpacesWhatItAdmits(t *testing.T) {
	onBoth(t, func(s server) {
		for ahead := range int64(3) {
			if answer := s.numbers("leaky_bucket", "k", 3, 1, hour); answer[0] != 1 || (answer[2]+hour/2)/hour != ahead {
				s.Errorf("behind %d requests of an hour each: %v", ahead, answer)
			}
		}
		s.play("FCALL tiercel_leaky_bucket 1 k 3 1 1000 4 => -ERR cost is above the limit...")
	})
}

func TestIDsAreUniqueAndOrdered(t *testing.T) {
	onBoth(t, func(s server) {
		var seen sync.Map
		together(8, func(int) {
			var last int64
			for range 100 {
				text, _ := s.call("id", "ids", 7).Text()
				id, err := strconv.ParseInt(text, 10, 64)
				if _, twice := seen.LoadOrStore(id, true); err != nil || twice || id <= last || time.Since(time.UnixMilli(id/1e6)).Abs() > time.Hour {
					s.Errorf("id %q after %d", text, last)
				}
				last = id
			}
		})
		ahead := time.Now().UnixMilli() + hour // as if the clock had stepped back
		s.play(fmt.Sprintf(`
			HSET ids at %d sequence 9998 => 0
			FCALL tiercel_id 1 ids 7 => "%[1]d079999"
			FCALL tiercel_id 1 ids 7 => "%d070000"
			FCALL tiercel_id 1 ids => -ERR usage: FCALL tiercel_id 1 key node...
			FCALL tiercel_id 1 ids 100 => -ERR node must be from 0 to 99...`, ahead, ahead+1))
	})
}

func TestLockCounterExpires(t *testing.T) {
	onBoth(t, func(s server) {
		token := s.numbers("lock", "lock fence", "ann", hour)[0]
		if until := s.PExpireTime(s.Context(), "fence").Val().Milliseconds(); until != token/1000+24*hour {
			s.Errorf("the counter of token %d lasts until %d", token, until)
		}
	})
}

func TestBucketKeepsItsLevelWhenItsPeriodChanges(t *testing.T) {
	onBoth(t, func(s server) {
		for i, period := range []int{hour, 1000 * hour, hour} {
			if got := s.numbers("token_bucket", "bucket", 10, 1, period, 3); got != [3]int64{1, int64(7 - 3*i), 0} {
				s.Errorf("request %d: %v", i+1, got)
			}
		}
	})
}
