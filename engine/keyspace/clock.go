package keyspace

import "time"

// A Clock tells the time with one reading of the monotonic clock, half the cost of time.Now.
// It follows a step of the wall clock at the next adjust.
type Clock struct {
	fake   func() time.Time
	origin time.Time
	wall   time.Duration // the origin, since the Unix epoch
}

func newClock(fake func() time.Time) Clock {
	c := Clock{fake: fake, origin: time.Now()}
	c.wall = time.Duration(c.origin.UnixNano())
	return c
}

// Read returns the time since an arbitrary origin.
func (c *Clock) Read() time.Duration {
	if c.fake != nil {
		return c.fake().Sub(c.origin.Round(0))
	}
	return time.Since(c.origin)
}

func (c *Clock) unixMilli(reading time.Duration) int64 { return (c.wall + reading).Milliseconds() }

func (c *Clock) adjust() {
	const jitter = 200 * time.Microsecond // between the two clocks' readings
	now := time.Now()
	if wall := time.Duration(now.UnixNano()) - now.Sub(c.origin); c.fake == nil && (wall-c.wall).Abs() > jitter {
		c.wall = wall
	}
}
