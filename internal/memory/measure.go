package memory

// MeasureNow collects and waits for it, so that buffers which have just been let go no longer cost the data any room.
func (b *Budget) MeasureNow() {
	b.mu.Lock()
	governed := b.heap.governed
	b.mu.Unlock()
	if governed {
		b.collect()
	}
}
