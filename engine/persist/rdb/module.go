package rdb

import (
	"math"
	"strings"

	"github.com/tiercel-cache/tiercel/engine/ds/bloom"
)

// A module's value is its type's name and version in one number, then fields that each start with their kind.
const (
	moduleEnd = iota
	moduleSigned
	moduleUnsigned
	moduleFloat
	moduleDouble
	moduleString

	moduleAlphabet    = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_"
	moduleVersionBits = 10
)

// RedisBloom's type, and its options: exact sizes with 64-bit hashes, and no growth.
const (
	bloomName, bloomVersion       = "MBbloom--", 4
	bloomUsual, bloomNeverExpands = 1 | 4, 8
)

func moduleID(name string, version uint64) (id uint64) {
	for _, letter := range name {
		id = id<<6 | uint64(strings.IndexRune(moduleAlphabet, letter))
	}
	return id<<moduleVersionBits | version
}

func moduleName(id uint64) string {
	var name [9]byte
	for i := range name {
		name[i] = moduleAlphabet[id>>(58-6*i)&63]
	}
	return string(name[:])
}

func (d *Decoder) refuseModule(id uint64) {
	d.Fail("it holds data of the module type %s, version %d, which Tiercel does not have", moduleName(id), id%(1<<moduleVersionBits))
}

// skipModuleAux refuses what a module saves apart from keys, but for the index definitions of the
// query engine, which comes with Redis 8 and may save them even if there are none.
func (d *Decoder) skipModuleAux() {
	if id := d.length(); moduleName(id) != "ft_index0" && moduleName(id) != "scdtype00" {
		d.refuseModule(id)
	}
	for d.ok() {
		switch kind := d.length(); kind {
		case moduleEnd:
			return
		case moduleSigned, moduleUnsigned:
			d.length()
		case moduleFloat:
			d.take(4)
		case moduleDouble:
			d.take(8)
		case moduleString:
			d.Bytes()
		default:
			d.Fail("module data has a field of kind %d", kind)
		}
	}
}

func (d *Decoder) moduleField(kind uint64) *Decoder {
	if found := d.length(); found != kind {
		d.Fail("a Bloom filter has a field of kind %d where %d belongs", found, kind)
	}
	return d
}

func (d *Decoder) moduleNumber() int64 { return int64(d.moduleField(moduleUnsigned).length()) }

func appendModuleNumbers(dst []byte, numbers ...int64) []byte {
	for _, n := range numbers {
		dst = AppendLength(append(dst, moduleUnsigned), uint64(n))
	}
	return dst
}

// AppendBloom appends a TypeModule that RedisBloom reads.
func AppendBloom(dst []byte, b *bloom.Filter) []byte {
	for i, around := range BloomFrame(b) {
		dst = append(dst, around...)
		if i < len(b.Layers) {
			dst = append(dst, b.Bits(b.Layers[i])...)
		}
	}
	return dst
}

// BloomFrame is what AppendBloom appends before each layer's bits, and then after the last.
func BloomFrame(b *bloom.Filter) (parts [][]byte) {
	options, expansion := int64(bloomUsual), b.Expansion
	if expansion == 0 {
		options, expansion = options|bloomNeverExpands, 2
	}
	_, items := b.Totals()
	dst := appendModuleNumbers(AppendLength(nil, moduleID(bloomName, bloomVersion)), items, int64(len(b.Layers)), options, expansion)
	for _, layer := range b.Layers {
		bits := b.Bits(layer)
		bitsPerItem, hashes, _ := bloom.LayerShape(layer.Capacity, layer.ErrorRate)
		dst = AppendDouble(append(appendModuleNumbers(dst, layer.Capacity), moduleDouble), layer.ErrorRate)
		dst = AppendDouble(append(appendModuleNumbers(dst, int64(hashes)), moduleDouble), bitsPerItem)
		dst = AppendCount(append(appendModuleNumbers(dst, 8*int64(len(bits)), 0), moduleString), len(bits))
		parts, dst = append(parts, dst), appendModuleNumbers(nil, layer.Items)
	}
	return append(parts, append(dst, moduleEnd))
}

// Bloom reads a Module into a filter without layers, and refuses that of any other module.
func (d *Decoder) Bloom(b *bloom.Filter) {
	if id := d.length(); id != moduleID(bloomName, bloomVersion) {
		d.refuseModule(id)
	}
	_, layers, options := d.moduleNumber(), d.moduleNumber(), d.moduleNumber()
	b.Expansion = d.moduleNumber()
	if options&bloomNeverExpands != 0 {
		b.Expansion = 0
	}
	if options&^bloomNeverExpands != bloomUsual || layers < 1 || b.Expansion < 0 || b.Expansion > math.MaxUint16 {
		d.Fail("a Bloom filter has options that Tiercel does not have")
	}
	for ; layers > 0 && d.ok(); layers-- {
		d.bloomLayer(b)
	}
	d.moduleField(moduleEnd)
}

func (d *Decoder) bloomLayer(b *bloom.Filter) {
	capacity, errorRate, hashes := d.moduleNumber(), d.moduleField(moduleDouble).double(), d.moduleNumber()
	_, bitCount, power := d.moduleField(moduleDouble).double(), d.moduleNumber(), d.moduleNumber()
	var bits []byte
	size, start := d.moduleField(moduleString).PeekLong()
	if start == nil {
		bits = d.Bytes()
		size = len(bits)
	}
	_, wantHashes, wantBytes := bloom.LayerShape(capacity, errorRate)
	if usual := capacity > 0 && errorRate > 0 && errorRate <= 0.5 && power == 0 && hashes == int64(wantHashes); !usual ||
		wantBytes != float64(size) || bitCount != 8*int64(size) {
		d.Fail("a Bloom filter's size does not follow from its capacity and error rate")
		return
	}
	if err := b.Grow(capacity, errorRate); err != nil {
		d.Fail("%w", err)
		return
	}
	layer := &b.Layers[len(b.Layers)-1]
	copy(b.Bits(*layer), bits)
	if start != nil {
		d.ReadLong(b.Bits(*layer))
	}
	layer.Items = d.moduleNumber()
}
