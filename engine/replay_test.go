package engine

import (
	"encoding/binary"
	"errors"
	"fmt"
	"runtime"
	"strings"
	"testing"
	"weak"

	"github.com/tiercel-cache/tiercel/engine/persist"
)

// A frame that stayed on the heap would take the room of data that had fitted, and stop the start.
func TestAReplayKeepsNoLargeFrame(t *testing.T) {
	appendSet := func(records []byte, key, value string) []byte {
		const commandOfThreeArguments = 5
		records = append(records, commandOfThreeArguments)
		for _, arg := range []string{"SET", key, value} {
			records = append(binary.AppendUvarint(records, uint64(len(arg))), arg...)
		}
		return records
	}
	var earlier []byte
	for i := range 10_000 { // enough for keys to be prefetched
		earlier = appendSet(earlier, fmt.Sprint(i), "v")
	}
	frame := appendSet(nil, "large", strings.Repeat("v", 2<<20))

	e := New(Options{})
	defer e.Close()
	e.ks.Lock()
	defer e.ks.Unlock()
	replay, kept := persist.NewReplay(e.ks, e.commands), weak.Make(&frame[0])
	defer replay.End()
	if err := errors.Join(replay.Apply(earlier), replay.Apply(frame)); err != nil {
		t.Fatal(err)
	}
	if runtime.GC(); kept.Value() != nil {
		t.Error("the frame is still on the heap")
	}
}
