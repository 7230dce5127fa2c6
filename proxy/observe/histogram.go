package observe

import (
	"math"
	"math/bits"
	"sync/atomic"
	"time"
)

// A histogram has one bucket for all that takes under about a microsecond, and eight for each
// doubling from there to about a minute. The first is not counted but derived, so that the
// quickest commands pay nothing for it.
const (
	briefBits          = 10
	brief              = time.Duration(1) << briefBits
	stepBits           = 3
	bucketsPerDoubling = 1 << stepBits
	doublings          = 26
)

type histogram [1 + doublings*bucketsPerDoubling]atomic.Int64

// measure counts a call that was not brief.
func (s *CommandStats) measure(took time.Duration) {
	h := s.histogram.Load()
	for ; h == nil; h = s.histogram.Load() {
		s.histogram.CompareAndSwap(nil, new(histogram))
	}
	doubling := bits.Len64(uint64(took)) - 1 - briefBits
	step := int(took>>(doubling+briefBits-stepBits)) % bucketsPerDoubling
	h[min(1+doubling*bucketsPerDoubling+step, len(h)-1)].Add(1)
}

// bucketEnd is above every duration in the bucket.
func bucketEnd(bucket int) time.Duration {
	return brief / bucketsPerDoubling * time.Duration(bucketsPerDoubling+bucket%bucketsPerDoubling) << (bucket / bucketsPerDoubling)
}

// Latencies says how long the calls of one command took. Each bucket includes those before it.
type Latencies [len(histogram{})]int64

// Latencies covers the calls made while latency-tracking was on.
func (s *CommandStats) Latencies() *Latencies {
	l := new(Latencies)
	if h := s.histogram.Load(); h != nil {
		for i := 1; i < len(l); i++ {
			l[i] = l[i-1] + h[i].Load()
		}
	}
	briefCalls := max(0, s.Calls.Load()-s.unmeasured.Load()-l.Calls())
	for i := range l {
		l[i] += briefCalls
	}
	return l
}

// Calls is how many calls were measured.
func (l *Latencies) Calls() int64 { return l[len(l)-1] }

// Doublings yields bounds, from about a microsecond to about a minute, each with the number of calls that took less.
func (l *Latencies) Doublings(yield func(bound time.Duration, calls int64) bool) {
	for bucket := 0; bucket < len(l) && yield(bucketEnd(bucket), l[bucket]); {
		bucket += bucketsPerDoubling
	}
}

// Percentile returns a time within which that share of the calls finished, at most an eighth too high.
func (l *Latencies) Percentile(percent float64) time.Duration {
	rank, bucket := max(1, int64(math.Round(percent/100*float64(l.Calls())))), 0
	for bucket < len(l)-1 && l[bucket] < rank {
		bucket++
	}
	return bucketEnd(bucket) - 1
}
