package wire

import "time"

// reserve charges for replies before they are allocated, or with a negative number gives memory back.
// What does not fit is refused, and closes no client that reads. Any goroutine may call it.
func (u *bufferUsage) reserve(bytes int, mayWait bool) (fits bool) {
	u.reserved.Add(int64(bytes)) // first, so that the charge never looks like one that could close the client
	if bytes < 0 {
		u.charge(bytes)
		return true
	}
	fits = u.tryCharge(bytes, mayWait) || mayWait && u.awaitRoom(bytes)
	if !fits {
		u.reserved.Add(int64(-bytes))
	}
	return fits
}

// awaitRoom gives other clients a moment to send what they hold, and closes those that have stopped reading.
// After a wait in vain nobody waits for a second, so that errors are quick while memory stays full.
func (u *bufferUsage) awaitRoom(bytes int) (fits bool) {
	const longestMillis, pauseMillis = 30, 1000
	g, own := u.conn.group, u.total.Load()
	if own < 0 || !g.isWellWithinLimit(own+int64(bytes)) || g.clock.Load()-g.waitedInVain.Load() < pauseMillis {
		return false
	}
	for range longestMillis {
		time.Sleep(time.Millisecond)
		if u.tryCharge(bytes, true) {
			return true
		}
	}
	g.waitedInVain.Store(g.clock.Load())
	g.reclaimFromStalled()
	g.awaitClosingConns()
	return u.tryCharge(bytes, true)
}

func (u *bufferUsage) tryCharge(bytes int, mayCollect bool) (fits bool) {
	return u.conn.group.hasRoomFor(int64(bytes), mayCollect) && u.chargeUnlessOverdrawn(bytes)
}

// tryChargeInput leaves nothing over, since a request within the limits must pass when it comes alone.
// It is for the connection's goroutine.
func (u *bufferUsage) tryChargeInput(bytes int) (fits bool) {
	g, size := u.conn.group, int64(bytes)
	total := g.Stats.Buffered.Load() + size
	if !g.isWellWithinLimit(total) {
		return false
	}
	g.Memory.VerifyBufferCeiling(size)
	g.Memory.Reclaim(size)
	fits = (g.Memory.Admit(size) || total <= g.Memory.Reserve()) && u.chargeUnlessOverdrawn(bytes)
	if fits {
		u.buffers += bytes
	}
	return fits
}

func (u *bufferUsage) chargeUnlessOverdrawn(bytes int) (fits bool) {
	g := u.conn.group
	if !u.charge(bytes) {
		return false
	}
	if !g.isWellWithinLimit(g.Stats.Buffered.Load()) || g.Memory.Excess() > 0 { // another was promised the same room
		u.charge(-bytes)
		return false
	}
	return true
}

// reserveOutput is reserve for a larger output buffer, whose charge then follows its size. It is for the connection's goroutine.
func (u *bufferUsage) reserveOutput(bytes int) (fits bool) {
	fits = u.reserve(bytes, true)
	if fits {
		u.buffers += bytes
		u.building.Store(int64(bytes))
		u.reserved.Add(int64(-bytes))
	}
	return fits
}

// hasRoomFor leaves some over, since a charge that cannot be refused closes a client if it does not fit.
func (g *Group) hasRoomFor(bytes int64, mayCollect bool) bool {
	total, headroom := g.Stats.Buffered.Load()+bytes, g.Memory.Reserve()/2
	return g.isWellWithinLimit(total) && (total <= headroom || g.Memory.Fits(bytes+headroom) || mayCollect && g.Memory.Admit(bytes+headroom))
}

func (g *Group) isWellWithinLimit(total int64) bool {
	limit := g.Limits.buffers.Load()
	return limit == 0 || total <= limit-limit/8
}
