package observe

import (
	"fmt"
	"maps"
	"strings"
	"testing"
	"time"

	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/store"
)

func TestPercentileIsAtMostAnEighthTooHigh(t *testing.T) {
	for took := brief; took < time.Minute; took += took / 13 {
		var counts CommandStats
		counts.Calls.Add(1)
		counts.measure(took)
		if got := counts.Latencies().Percentile(50); got < took || got > took+took/8 {
			t.Fatalf("%v is reported as %v", took, got)
		}
	}
}

func TestHistogramDerivesBriefCallsAndSkipsUntrackedOnes(t *testing.T) {
	f := newFixture(t)
	f.countCalls(command.Get.ID, 10, time.Hour)
	f.recordLatency(command.Get, time.Hour) // past the last bucket
	f.set("latency-tracking no")
	f.countCalls(command.Get.ID, 5, time.Second)
	f.recordLatency(command.Get, time.Second)
	l := f.stats.Commands[command.Get.ID].Latencies()
	if l.Calls() != 10 || l.Percentile(90) >= brief || l.Percentile(100) < time.Minute || f.stats.TotalCommands() != 15 {
		t.Errorf("%d of %d calls measured, p90 %v, p100 %v", l.Calls(), f.stats.TotalCommands(), l.Percentile(90), l.Percentile(100))
	}
	f.stats.Connected.Store(2)
	f.stats.Reset()
	if f.stats.Commands[command.Get.ID].Latencies().Calls() != 0 || f.stats.TotalCommands() != 0 || f.stats.Connected.Load() != 2 {
		t.Error("Reset must clear the counters and leave the gauges")
	}
}

func TestErrorsAreCountedByCode(t *testing.T) {
	var s Stats
	s.CountError(&store.Call{Request: store.Request{Spec: command.Get}}, []byte("-WRONGTYPE x\r\n"))
	s.CountError(&store.Call{Request: store.Request{Spec: command.Get}, Result: store.Result{Refused: true}}, []byte("-NOPERM x\r\n"))
	s.CountError(&store.Call{Request: store.Request{Spec: command.Get}, Result: store.Result{PassedOn: true}}, []byte("-WRONGTYPE x\r\n"))
	s.CountError(&store.Call{}, []byte("-"+strings.Repeat("X", 32)+" x\r\n"))
	get := &s.Commands[command.Get.ID]
	if got := s.Errors(); !maps.Equal(got, map[string]int64{"WRONGTYPE": 1, "NOPERM": 1, "ERR": 1}) || get.Failed.Load() != 2 || get.Rejected.Load() != 1 {
		t.Errorf("%v, %d failed, %d rejected", got, get.Failed.Load(), get.Rejected.Load())
	}
	for i := range 200 {
		s.CountError(&store.Call{}, fmt.Appendf(nil, "-CODE%d x\r\n", i))
	}
	s.CountError(&store.Call{}, []byte("-NOPERM x\r\n"))
	if got := s.Errors(); len(got) != 128 || got["NOPERM"] != 2 || s.ErrorReplies.Load() != 204 {
		t.Errorf("%d codes, %d NOPERM, %d in all", len(got), got["NOPERM"], s.ErrorReplies.Load())
	}
}

func TestRatesCoverTheLastTwoSeconds(t *testing.T) {
	var s Stats
	s.BytesIn.Add(1 << 30)
	now := time.Unix(0, 0)
	s.Sample(now)
	if got := s.Rates(); got != (Rates{}) {
		t.Errorf("one reading gives %+v", got)
	}
	s.BytesOut.Add(1 << 30) // too long ago to count
	for range 5 {
		now = now.Add(time.Second / 2)
		s.Commands[command.Get.ID].Calls.Add(5)
		s.BytesIn.Add(100)
		s.Sample(now)
	}
	if got := s.Rates(); got != (Rates{Commands: 10, BytesIn: 200}) {
		t.Errorf("got %+v", got)
	}
}
