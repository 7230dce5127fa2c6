package bloom

// Compact takes part in the arena's compaction. It needs one step, so the next cursor is always 0.
func (b *Filter) Compact(uint64) (next uint64) {
	for i := range b.Layers {
		b.Layers[i].ref = b.arena.Relocate(b.Layers[i].ref)
	}
	return 0
}

// GrowthBytes is how many bytes of new layers so many more items may need.
func (b *Filter) GrowthBytes(items int) (bytes int64) {
	last := b.Layers[len(b.Layers)-1]
	for left := int64(items) - (last.Capacity - last.Items); left > 0 && b.Expansion > 0; left -= last.Capacity {
		last.Capacity, last.ErrorRate = last.Capacity*b.Expansion, last.ErrorRate/2
		layer := LayerBytes(last.Capacity, last.ErrorRate)
		if layer == 0 {
			break
		}
		bytes += layer
	}
	return bytes
}

// LayerBytes is what a layer takes, or 0 if it would be refused.
func LayerBytes(capacity int64, errorRate float64) int64 {
	if _, _, bytes := LayerShape(capacity, errorRate); bytes <= maxLayerBytes {
		return int64(bytes)
	}
	return 0
}
