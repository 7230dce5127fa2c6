package misses

import (
	"errors"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tiercel-cache/tiercel/internal/cache"
)

var key = []byte("page:1")

func TestReadersWaitForTheFirstClientsWrite(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var c Coalescer
		for range 2 {
			if c.Join(key, 1, time.Second) != nil {
				t.Fatal("the client that rebuilds the key must not wait")
			}
		}
		load := c.Join(key, 2, time.Second)
		c.Written([]byte("page:2"))
		if load == nil || load.Done() {
			t.Fatal("another client did not wait")
		}
		c.Written(key)
		if !load.Done() || !errors.Is(load.Err, cache.ErrRetry) {
			t.Errorf("after the write: done %t, %v", load.Done(), load.Err)
		}
	})
}

func TestReadersMissAfterTheTimeout(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var c Coalescer
		c.Join(key, 1, time.Second)
		load := c.Join(key, 2, time.Second)
		<-time.After(time.Second - 1)
		if synctest.Wait(); load.Done() {
			t.Fatal("the wait ended early")
		}
		<-time.After(1)
		if synctest.Wait(); !load.Done() || load.Err != nil {
			t.Fatalf("after the timeout: done %t, %v", load.Done(), load.Err)
		}
		if c.Join(key, 2, time.Second) != nil {
			t.Error("the next reader did not take over")
		}
	})
}

func TestPendingMissesAreBounded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var c Coalescer
		for i := range maxPendingMisses {
			c.Join([]byte(strconv.Itoa(i)), 1, time.Second)
		}
		c.Join(key, 1, time.Second)
		if c.Join(key, 2, time.Second) != nil {
			t.Error("a reader waits for a key past the bound")
		}
	})
}
