package pipeline_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/tiercel-cache/tiercel/e2e/fakeredis"
	"github.com/tiercel-cache/tiercel/internal/memory"
	"github.com/tiercel-cache/tiercel/internal/store"
	"github.com/tiercel-cache/tiercel/upstream/pipeline"
)

func bulkOf(size int) string { return fmt.Sprintf("$%d\r\n%s\r\n", size, strings.Repeat("v", size)) }

func TestOnlyAConnectionOfTheSendersOwnWaitsForMemory(t *testing.T) {
	run(t, false, func(t *testing.T, r *pipeline.Router, one, _ *fakeredis.Server) {
		shared, last := connsOf(t, r, one, "GET a")[0], 0
		one.Handle(func(c *fakeredis.Conn, _ string) string {
			last = c.ID
			return bulkOf(1 << 20)
		})
		for _, test := range []struct {
			lines []string
			whole bool
		}{{[]string{"GET a"}, true}, {[]string{"GET a", "GETDEL a"}, false}} { // the second must not be read again
			pl := r.New()
			pl.Client = &store.Client{Reserve: func(bytes int, mayWait bool) bool {
				if bytes > 0 && mayWait && last == shared {
					t.Error("the shared connection waited")
				}
				return mayWait || bytes < 0
			}}
			for _, line := range test.lines {
				pl.Send(opOf(line))
			}
			ops := pl.Run()
			if reply := ops[0].Reply; len(reply) > 1<<20 != test.whole || reply.IsNoRoom() == test.whole {
				t.Errorf("%q gave %.40q", test.lines, reply)
			}
			if len(ops) > 1 && ops[1].Body == nil {
				t.Errorf("the write gave %.40q", ops[1].Reply)
			}
			pl.Retire(len(ops))
		}
	})
}

func TestTheSidecarsOwnRequestsAndRepliesAreReserved(t *testing.T) {
	run(t, false, func(t *testing.T, r *pipeline.Router, one, _ *fakeredis.Server) {
		r.Memory = memory.New(memory.Minimum)
		spare := r.Memory.Spare()
		one.Answer(bulkOf(1<<20), bulkOf(int(spare)))
		if fits, over := r.Internal().Ask(0, 0, "GET", "a"), r.Internal().Ask(0, 0, "GET", "b"); len(fits) < 1<<20 || !over.IsNoRoom() {
			t.Errorf("got %.40q and %.40q", fits, over)
		}
		one.Handle(func(*fakeredis.Conn, string) string { return "+OK\r\n" })
		pl, value, held := r.Internal(), strings.Repeat("v", 10_000), []int64{}
		for range 400 {
			pl.AddCommand(0, 0, "SET", "a", value)
			held = append(held, spare-r.Memory.Spare())
		}
		if err, most := pipeline.FirstFailure(pl.Run()), slices.Max(held); err != nil || most == 0 || most > 2<<20 || r.Memory.Spare() != spare {
			t.Errorf("%d bytes were reserved, and %d still are: %v", most, spare-r.Memory.Spare(), err)
		}
	})
}
