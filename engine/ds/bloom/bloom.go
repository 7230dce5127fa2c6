// Package bloom is a scalable Bloom filter in an arena. It knows nothing of commands, and is not safe for concurrent use.
package bloom

import (
	"errors"
	"math"
	"slices"

	"github.com/tiercel-cache/tiercel/engine/ds/arena"
	"github.com/tiercel-cache/tiercel/engine/ds/murmur"
)

// Filter is a scalable Bloom filter: when its newest layer is full it adds a larger one with half the
// error rate, so that the rates add up to less than the one asked for. It hashes and sizes its layers
// as RedisBloom does. Its whole state is its exported fields and the layers' Bits.
type Filter struct {
	// Expansion is the ratio of a layer's capacity to the last one's. With 0 the filter never grows.
	Expansion int64
	Layers    []Layer

	arena *arena.Arena
	bytes int
}

// Layer is a plain Bloom filter.
type Layer struct {
	Capacity, Items int64
	ErrorRate       float64

	hashes, size int
	ref          arena.Ref
}

const (
	maxLayerBytes = 512 << 20
	// What the structures take on the Go heap.
	filterBytes, layerBytes = 48, 48
)

// Why an item or a layer cannot be added.
var (
	ErrFull     = errors.New("non scaling filter is full")
	ErrTooLarge = errors.New("filter would need a sub-filter of more than 512 MB")
	ErrTooDeep  = errors.New("filter cannot add more sub-filters")
)

// New returns a filter that needs a first Grow.
func New(a *arena.Arena, expansion int64) *Filter {
	return &Filter{Expansion: expansion, arena: a, bytes: filterBytes}
}

// Reserve adds the first layer, so that the whole filter keeps to an error rate between 0 and 1.
func (b *Filter) Reserve(capacity int64, errorRate float64) error {
	if b.Expansion > 0 {
		errorRate /= 2
	}
	return b.Grow(capacity, errorRate)
}

// LayerShape sizes a layer. The bytes may be more than an integer holds.
func LayerShape(capacity int64, errorRate float64) (bitsPerItem float64, hashes int, bytes float64) {
	bitsPerItem = -math.Log(errorRate) / (math.Ln2 * math.Ln2)
	words := math.Ceil(max(1, math.Floor(float64(capacity)*bitsPerItem)) / 64)
	return bitsPerItem, int(math.Ceil(math.Ln2 * bitsPerItem)), 8 * words
}

// Grow adds an empty layer.
func (b *Filter) Grow(capacity int64, errorRate float64) error {
	_, hashes, bytes := LayerShape(capacity, errorRate)
	switch {
	case errorRate == 0:
		return ErrTooDeep
	case bytes > maxLayerBytes:
		return ErrTooLarge
	}
	layer := Layer{Capacity: capacity, ErrorRate: errorRate, hashes: hashes, size: int(bytes)}
	layer.ref = b.arena.Alloc(layer.size)
	clear(b.Bits(layer))
	b.Layers = append(b.Layers, layer)
	b.bytes += layerBytes + layer.size
	return nil
}

// Bits returns a layer's memory, in place.
func (b *Filter) Bits(layer Layer) []byte { return b.arena.Bytes(layer.ref)[:layer.size] }

// Block is where the layer's bits lie.
func (l Layer) Block() arena.Ref { return l.ref }

func (b *Filter) Bytes() int { return b.bytes }

// Totals returns how many items the layers can hold, and how many they do.
func (b *Filter) Totals() (capacity, items int64) {
	for _, layer := range b.Layers {
		capacity, items = capacity+layer.Capacity, items+layer.Items
	}
	return capacity, items
}

// A probe is the two hashes from which all of an item's bits follow.
type probe struct{ start, step uint64 }

func probeFor(item []byte) probe {
	start := murmur.Sum64(item, murmur.M)
	return probe{start, murmur.Sum64(item, start)}
}

func (p probe) bit(i int, bits []byte) (in []byte, mask byte) {
	at := (p.start + uint64(i)*p.step) % uint64(8*len(bits))
	return bits[at/8:][:1], 1 << (at % 8)
}

// Has reports whether an item may have been added.
func (b *Filter) Has(item []byte) bool { return b.has(probeFor(item)) }

func (b *Filter) has(p probe) bool {
	return slices.ContainsFunc(b.Layers, func(layer Layer) bool {
		bits := b.Bits(layer)
		for i := range layer.hashes {
			if in, mask := p.bit(i, bits); in[0]&mask == 0 {
				return false
			}
		}
		return true
	})
}

// Add adds an item unless it seems to be there already.
func (b *Filter) Add(item []byte) (added bool, err error) {
	p := probeFor(item)
	if b.has(p) {
		return false, nil
	}
	if last := b.Layers[len(b.Layers)-1]; last.Items >= last.Capacity {
		if b.Expansion == 0 {
			return false, ErrFull
		}
		if err := b.Grow(last.Capacity*b.Expansion, last.ErrorRate/2); err != nil {
			return false, err
		}
	}
	layer := &b.Layers[len(b.Layers)-1]
	bits := b.Bits(*layer)
	for i := range layer.hashes {
		in, mask := p.bit(i, bits)
		b.arena.WillWrite(layer.ref, in)
		in[0] |= mask
	}
	layer.Items++
	return true, nil
}

// Clone returns a copy that shares nothing.
func (b *Filter) Clone() *Filter {
	clone := *b
	clone.Layers = slices.Clone(b.Layers)
	for i, layer := range b.Layers {
		clone.Layers[i].ref = b.arena.Alloc(layer.size)
		copy(b.Bits(clone.Layers[i]), b.Bits(layer))
	}
	return &clone
}

// Release frees all the layers, whatever the limit.
func (b *Filter) Release(int) (done bool) {
	for _, layer := range b.Layers {
		b.arena.Free(layer.ref)
	}
	b.Layers = nil
	return true
}
