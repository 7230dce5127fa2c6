package engine

import "time"

// A clock tells the time with one reading of the monotonic clock, half the cost of time.Now.
// It follows a step of the wall clock at the next adjust.
type clock struct {
	fake   func() time.Time
	origin time.Time
	wall   time.Duration // the origin, since the Unix epoch
}

func newClock(fake func() time.Time) clock {
	c := clock{fake: fake, origin: time.Now()}
	c.wall = time.Duration(c.origin.UnixNano())
	return c
}

// read returns the time since an arbitrary origin.
func (c *clock) read() time.Duration {
	if c.fake != nil {
		return c.fake().Sub(c.origin.Round(0))
	}
	return time.Since(c.origin)
}

func (c *clock) unixMilli(reading time.Duration) int64 { return (c.wall + reading).Milliseconds() }

func (c *clock) adjust() {
	const jitter = 200 * time.Microsecond // between the two clocks' readings
	now := time.Now()
	if wall := time.Duration(now.UnixNano()) - now.Sub(c.origin); c.fake == nil && (wall-c.wall).Abs() > jitter {
		c.wall = wall
	}
}
