package engine

import (
	"bytes"
	"slices"
	"strconv"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/memory"
	"github.com/tiercel-cache/tiercel/internal/resp"
	"github.com/tiercel-cache/tiercel/internal/store"
)

// BenchmarkShiftToLargeValues writes 100 KB values into 512 MB that tiny ones have filled.
func BenchmarkShiftToLargeValues(b *testing.B) {
	e := New(Options{Memory: memory.New(512 << 20), Eviction: "allkeys-lru"})
	defer e.Close()
	conn, calls, out := e.Open(new(store.Client)), make([]store.Call, 1), new(resp.Writer)
	args, serial := [][]byte{[]byte("SET"), nil, make([]byte, 32)}, int64(1e11)
	set := func() {
		serial++
		args[1], calls[0], out.Buf = strconv.AppendInt(args[1][:0], serial, 10), store.Call{Request: store.Request{Spec: command.Set, Args: args}}, out.Buf[:0]
		if conn.Do(calls, out); !bytes.HasPrefix(out.Buf, []byte("+OK")) {
			b.Fatalf("%s", out.Buf)
		}
	}
	for e.Stats().Evicted == 0 {
		for range 10_000 {
			set()
		}
	}
	args[2] = make([]byte, 100_000)
	var took []time.Duration
	for b.Loop() {
		began := processorTime()
		set()
		took = append(took, processorTime()-began)
	}
	slices.Sort(took)
	b.ReportMetric(float64(took[len(took)/2]), "cpu-ns-p50")
	b.ReportMetric(float64(took[len(took)*99/100]), "cpu-ns-p99")
	b.ReportMetric(float64(took[len(took)-1]), "cpu-ns-max")
}

// processorTime leaves out the time that a busy machine gives to others.
func processorTime() time.Duration {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_PROCESS_CPUTIME_ID, &now) // fails only for a clock that does not exist
	return time.Duration(now.Nano())
}
