package upstream

import (
	"encoding/binary"
	"slices"
	"strconv"

	"github.com/cespare/xxhash/v2"

	"github.com/tiercel-cache/tiercel/internal/resp"
	"github.com/tiercel-cache/tiercel/internal/store"
)

// A SCAN cursor over a Cluster holds a shard's own cursor, that shard's number, and a checksum of the layout.
const layoutChecksums = 1 << 12

// checksum is the same on every sidecar. It changes when a slot moves, or a primary is replaced or restarts.
func (t *topology) checksum() uint64 {
	var layout []byte
	for _, sh := range t.shards {
		layout = append(append(layout, sh.primary.Addr...), sh.primary.Identity.Load().RunID...)
	}
	for slot := 1; slot < slotCount; slot++ {
		if t.slots[slot] != t.slots[slot-1] {
			layout = binary.BigEndian.AppendUint32(layout, uint32(slot)<<16|uint32(t.slots[slot]))
		}
	}
	return xxhash.Sum64(layout) % layoutChecksums
}

// planScan walks the shards one after the other. After a change of layout it starts again, since SCAN may repeat keys but not miss any.
func (s *session) planScan(call *store.Call) merger {
	cursor, err := strconv.ParseUint(string(call.Args[1]), 10, 64)
	position, checksum, shards := cursor/layoutChecksums, s.topology.checksum(), uint64(len(s.topology.shards))
	if err != nil || cursor != 0 && position == 0 {
		s.add().reply = errorReply(resp.Error("ERR invalid cursor"))
		return nil
	} else if cursor%layoutChecksums != checksum {
		position = 0
	}
	shard, args := position%shards, slices.Clone(call.Args)
	args[1] = strconv.AppendUint(nil, position/shards, 10)
	o := s.newOp(&store.Call{Spec: call.Spec, Args: args})
	o.slot = int16(s.topology.shards[shard].slot)
	s.dispatch(o)
	return func(ops []op, out *resp.Writer) {
		page := ops[0].reply.Items()
		if len(page) != 2 {
			out.Raw(ops[0].reply)
			return
		}
		next, _ := strconv.ParseUint(page[0].Text(), 10, 64)
		if next == 0 {
			shard = (shard + 1) % shards
		}
		if next = next*shards + shard; next != 0 {
			next = next*layoutChecksums + checksum
		}
		out.Array(2)
		out.Text(strconv.FormatUint(next, 10))
		out.Raw(page[1])
	}
}
