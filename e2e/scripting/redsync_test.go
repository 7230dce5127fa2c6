package scripting

import (
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-redsync/redsync/v4"
	"github.com/go-redsync/redsync/v4/redis/goredis/v9"
	"github.com/redis/go-redis/v9"
)

func TestRedsyncTakesExtendsAndReleasesLocks(t *testing.T) {
	embeddedAndGuarded(t, "job<id>", contendForLock)
}

func contendForLock(t *testing.T, addr string) {
	client := redis.NewClient(&redis.Options{Addr: addr, ReadTimeout: time.Minute})
	defer client.Close()
	locks := redsync.New(goredis.NewPool(client))
	var holders atomic.Int32
	var workers sync.WaitGroup
	for range 8 {
		workers.Go(func() {
			mutex := locks.NewMutex("job", redsync.WithExpiry(time.Hour), redsync.WithTries(1<<20), redsync.WithRetryDelay(time.Millisecond))
			for range 5 {
				if err := mutex.Lock(); err != nil || holders.Add(1) != 1 {
					t.Errorf("taking the lock: %v, with %d holders", err, holders.Load())
				}
				if extended, err := mutex.Extend(); !extended {
					t.Errorf("extending: %v", err)
				}
				if stolen, _ := locks.NewMutex("job", redsync.WithValue("another's")).Unlock(); stolen {
					t.Error("another released the lock")
				}
				holders.Add(-1)
				if released, err := mutex.Unlock(); !released {
					t.Errorf("releasing: %v", err)
				}
			}
		})
	}
	workers.Wait()
}
