package main

import (
	"container/list"
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tiercel-cache/tiercel/e2e/testenv"
)

// trace replays a file of big-endian 32-bit ids as GETs, with room in L1 for a tenth of them.
func (r *upstreamRig) trace(file string) error {
	// A key and its reply take 64 bytes, and L1 counts 200 more for each.
	const valueBytes, entryBytes, depth = 41, 264, 16
	data, err := os.ReadFile(file)
	if err != nil {
		return err
	}
	var ids []int
	for id := range slices.Chunk(data[:len(data)&^3], 4) {
		ids = append(ids, int(binary.BigEndian.Uint32(id)))
	}
	distinct := slices.Compact(slices.Sorted(slices.Values(ids)))
	room, upstream := len(distinct)/10, r.startUpstream()
	direct, err := dial(upstream.Addr, patience)
	if err != nil {
		return err
	}
	defer direct.Close()
	err = direct.fill(workload{keys: len(distinct), fill: func(i int, _ string) request { return set(distinct[i], strings.Repeat("v", valueBytes)) }})
	if err != nil {
		return err
	}
	c, err := dial(testenv.Start(r.t, r.before(upstream.Addr, fmt.Sprintf("%sl1: {max_memory: %d}", nearPolicy, room*entryBytes)).spec).Addr, 5*patience)
	if err != nil {
		return err
	}
	defer c.Close()
	for some := range slices.Chunk(ids, depth) {
		var b batch
		for _, id := range some {
			b.add(get(id, 0, ""))
		}
		if err := c.exchange(b); err != nil {
			return err
		}
	}
	r.report("%s: %d reads of %d keys, room for %d: L1 %.1f%%, LRU %.1f%%", filepath.Base(file), len(ids), len(distinct), room,
		100*(1-r.readsOn(upstream)/float64(len(ids))), 100*lruHitRatio(ids, room))
	return nil
}

func lruHitRatio(ids []int, room int) float64 {
	recent, held, hits := list.New(), map[int]*list.Element{}, 0
	for _, id := range ids {
		if e := held[id]; e != nil {
			recent.MoveToFront(e)
			hits++
		} else if held[id] = recent.PushFront(id); len(held) > room {
			oldest, _ := recent.Remove(recent.Back()).(int)
			delete(held, oldest)
		}
	}
	return float64(hits) / float64(len(ids))
}
