package client

import (
	"fmt"
	"io"
	"math/rand/v2"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tiercel-cache/tiercel/internal/resp"
	"github.com/tiercel-cache/tiercel/internal/syncx"
)

func randomElement(random *rand.Rand, depth int) string {
	text := strings.Repeat(fmt.Sprint(random.IntN(1000)), random.IntN(1<<random.IntN(16)))
	switch kind := random.IntN(6); {
	case kind == 0:
		return fmt.Sprintf(":%d\r\n", random.Int32())
	case kind == 1:
		return "-ERR " + text + "\r\n"
	case kind == 2:
		return stubPrefix + text + "\r\n" // as a script can return
	case kind == 3 && depth < 2:
		return "*2\r\n" + randomElement(random, depth+1) + randomElement(random, depth+1)
	}
	return fmt.Sprintf("$%d\r\n%s\r\n", len(text), text)
}

// receiveKept has a write's reply arrive, in pieces of some size, on a connection with memory or without.
func receiveKept(t *testing.T, reply string, piece int, hasMemory bool) *Batch {
	batch := NewBatch(syncx.NewSignal(), func(bytes int, mayWait bool) bool { return hasMemory || mayWait || bytes < 0 }, true, false)
	batch.Add(Words{"EXEC"})
	batch.KeepLastReply()
	cn, w, r := testConn(t, testNode(), Stateless)
	cn.Send(batch)
	w.take()
	feed(t, r, reply, piece)
	return batch
}

func contentOf(t *testing.T, out *resp.Writer) string {
	var all strings.Builder
	for i, piece := range out.Hold(nil) {
		all.Write(piece)
		if stream, ok := out.LoanOf(i).(resp.Stream); ok {
			if _, err := io.Copy(&all, stream); err != nil {
				t.Fatal(err)
			}
		}
	}
	return all.String()
}

func TestEditedOutlineExpandsToTheEditedReply(t *testing.T) {
	for seed := range uint64(60) {
		random, inMemory := rand.New(rand.NewPCG(seed, 0)), seed%2 == 0
		elements := []string{"+" + strings.Repeat("s", 2*Unreserved) + "\r\n"}
		for range random.IntN(40) {
			elements = append(elements, randomElement(random, 0))
		}
		batch := receiveKept(t, fmt.Sprintf("*%d\r\n%s", len(elements), strings.Join(elements, "")), 1+random.IntN(5000), inMemory)
		body := batch.Spilled(0)
		if inMemory {
			body = batch.BodyOf(batch.Reply(0))
		}
		var edited, want string
		count := 0
		wanted := func(i int) bool { return i%7 == 6 && !strings.HasPrefix(elements[i], stubPrefix) } // no script's reply is
		for i, item := range body.Outline(wanted).Items() {
			if wanted(i) && string(item) != elements[i] {
				t.Fatalf("seed %d: element %d is %.40q in the outline", seed, i, item)
			}
			if random.IntN(4) == 0 {
				edited, want, count = edited+"+added\r\n", want+"+added\r\n", count+1
			}
			if random.IntN(4) > 0 {
				edited, want, count = edited+string(item), want+elements[i], count+1
			}
		}
		var out resp.Writer
		head := fmt.Sprintf("*%d\r\n", count)
		body.Expand(Reply(head+edited), &out)
		if got := contentOf(t, &out); got != head+want {
			t.Fatalf("seed %d: got %d bytes, want %d", seed, len(got), len(head+want))
		}
		out.Truncate(0)
		if holders := batch.holders.Load(); holders != 1 {
			t.Errorf("seed %d: %d hold the batch, and not just its sender", seed, holders)
		}
		batch.End()
	}
}

func TestReplyThatCannotBeSpilledSaysWhy(t *testing.T) {
	t.Setenv("TMPDIR", filepath.Join(t.TempDir(), "missing"))
	batch := receiveKept(t, "+"+strings.Repeat("s", 2*Unreserved)+"\r\n", 1000, false)
	if !batch.Reply(0).IsNoRoom() || batch.Spilled(0) != nil || batch.SpillError() == nil || CheckSpill() == nil {
		t.Errorf("got %.40q and %v", batch.Reply(0), batch.SpillError())
	}
}
