package memory

import (
	"bufio"
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/tiercel-cache/tiercel/e2e/resptest"
)

func TestManyPipelinesOnAFullStoreStayWithinTheLimit(t *testing.T) {
	const clients, rounds = 70, 4
	value := strings.Repeat("v", 100)
	sets, transactions := new(batch), new(batch)
	for range 2000 {
		sets.add("SET", "key", value)
	}
	hset := []string{"HSET", "hash"}
	for i := range 20 {
		hset = append(hset, fmt.Sprint("field", i), value)
	}
	for range 2 {
		transactions.add("MULTI")
		for range 60 {
			transactions.add("INCR", "counter")
			transactions.add(hset...)
		}
		transactions.add("EXEC")
	}
	for name, b := range map[string]*batch{"plain": sets, "transactions": transactions} {
		t.Run(name, func(t *testing.T) {
			p := start(t, 64*megabyte)
			p.write(1, 64*megabyte, setsOf(1000))
			b.add("PING")
			var writers sync.WaitGroup
			for range clients {
				c := resptest.Dial(t, p.Addr)
				writers.Go(func() {
					if err := sendUntilPong(c, b, rounds); err != nil {
						t.Error(err)
					}
				})
			}
			writers.Wait()
		})
	}
}

// sendUntilPong sends a batch that ends in PING so many times, and takes any replies.
func sendUntilPong(c *resptest.Client, b *batch, times int) error {
	replies := bufio.NewReader(c)
	for range times {
		_, err := c.Write(b.Buf)
		for line := ""; err == nil && line != "+PONG\r\n"; {
			line, err = replies.ReadString('\n')
		}
		if err != nil {
			return err
		}
	}
	return nil
}
