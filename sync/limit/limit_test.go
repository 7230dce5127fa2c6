package limit

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"
)

var errDown = errors.New("down")

func tripped(now time.Time) *Breaker {
	b := new(Breaker)
	for range breakerFailures {
		b.Record(errDown, true, now)
	}
	return b
}

func TestBreakerOpensOnlyAfterOutagesInARow(t *testing.T) {
	var b Breaker
	now := time.Unix(0, 0)
	for range 2 {
		for range breakerFailures - 1 {
			b.Record(errDown, true, now)
		}
		if b.Open() || !b.Failing() || b.Allow(now) != nil {
			t.Fatalf("open %t, failing %t", b.Open(), b.Failing())
		}
		b.Record(errors.New("no such column"), false, now)
		if b.Failing() {
			t.Fatal("an answer did not end the run of outages")
		}
	}
	if b := tripped(now); !b.Open() || !errors.Is(b.Refusal(now.Add(breakerBackoff-1)), errDown) {
		t.Error("the breaker did not open with the last failure as its cause")
	}
}

func TestBreakerSendsOneProbePerBackoff(t *testing.T) {
	now := time.Unix(0, 0)
	b := tripped(now)
	now = now.Add(breakerBackoff)
	if b.Refusal(now) != nil || b.Allow(now) != nil {
		t.Fatal("no probe was allowed, or asking used it up")
	}
	if b.Allow(now.Add(time.Hour)) == nil {
		t.Error("a second probe was allowed beside the first")
	}
	b.Record(errDown, true, now)
	if b.Allow(now.Add(breakerBackoff-1)) == nil || b.Allow(now.Add(breakerBackoff)) != nil {
		t.Error("a failed probe did not start another backoff")
	}
	b.Record(nil, false, now)
	if b.Open() || b.Allow(now) != nil {
		t.Error("a success did not close the breaker")
	}
}

func TestRateBurstsAndThenSpaces(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var r Rate
		for _, step := range []struct {
			queries, perSecond int
			want               time.Duration
		}{{1000, 0, 0}, {11, 100, 0}, {1, 100, 10 * time.Millisecond}, {100, 100, time.Second}} {
			began := time.Now()
			for range step.queries {
				r.Wait(t.Context(), step.perSecond)
			}
			if took := time.Since(began); took != step.want {
				t.Errorf("%+v took %v", step, took)
			}
		}
	})
}
