package keystats

import (
	"math"
	"math/rand/v2"
	"strconv"
	"testing"
	"time"

	"github.com/tiercel-cache/tiercel/internal/command"
)

// A rig sends requests to a tracker on a clock of its own.
type rig struct {
	*Tracker
	clock   time.Time
	sampler Sampler
	args    [][]byte
	seen    int // requests that the sampler passed on
}

func newRig() *rig {
	r := &rig{Tracker: New(nil), clock: time.Now(), args: [][]byte{[]byte("GET"), nil}}
	r.now = func() time.Time { return r.clock }
	r.Reset()
	r.sampler = r.Sampler()
	return r
}

func (r *rig) send(spec *command.Spec, key int, after time.Duration) {
	const size = 30
	if r.clock = r.clock.Add(after); r.sampler.Due(size) {
		r.args[1] = strconv.AppendInt(r.args[1][:0], int64(key), 10)
		r.sampler.Request(0, spec, r.args, size)
		r.seen++
	}
}

func TestLightTrafficIsCountedExactlyAndForgotten(t *testing.T) {
	r := newRig()
	for range 10 {
		r.send(command.Get, 1, 100*time.Millisecond)
	}
	r.send(command.Incr, 1, 0)
	r.send(command.Get, 2, 0)
	r.clock = r.clock.Add(54 * time.Second)
	if hot := r.Hot(10); len(hot) != 2 || hot[0] != (HotKey{Key{0, "1"}, 10, 1, 0.2}) || hot[1].Reads != 1 {
		t.Errorf("got %v", hot)
	}
	r.clock = r.clock.Add(6 * time.Second)
	if hot := r.Hot(10); len(hot) != 0 {
		t.Errorf("a minute later: %v", hot)
	}
}

func TestHotKeysStandOutOfHeavyTraffic(t *testing.T) {
	const perSecond, seconds = 100_000, 20
	r, random := newRig(), rand.New(rand.NewPCG(1, 2))
	for i := range perSecond * seconds {
		// Fixed places in a cycle, which sampling at fixed steps would get wrong, on short connections.
		key := 100 + random.IntN(1<<30)
		switch {
		case i%10 == 0:
			key, r.sampler = 1, r.Sampler()
		case i%50 == 1:
			key = 2
		}
		r.send(command.Get, key, time.Second/perSecond)
	}
	// Keys from before the sampling began are counted exactly, and may follow.
	hot := r.Hot(3)
	for i, want := range []float64{perSecond / 10, perSecond / 50} {
		if got := hot[i]; got.Name != strconv.Itoa(i+1) || math.Abs(got.PerSecond/want-1) > 0.3 { // six standard deviations
			t.Errorf("got %v, want key %d at %v a second", got, i+1, want)
		}
	}
	if len(hot) > 2 && hot[2].Reads > 1 {
		t.Errorf("a key that was read once is listed as %v", hot[2])
	}
	if r.seen > 2*samplesPerSecond*seconds {
		t.Errorf("sampled %d requests", r.seen)
	}
	if allocations := testing.AllocsPerRun(10, func() {
		for key := range 10_000 {
			r.send(command.Get, key, time.Second/perSecond)
		}
	}); allocations > 0 {
		t.Errorf("%v allocations", allocations)
	}
}
