package upstream

import (
	"slices"
	"strconv"

	"github.com/tiercel-cache/tiercel/internal/resp"
	"github.com/tiercel-cache/tiercel/internal/store"
	"github.com/tiercel-cache/tiercel/upstream/pipeline"
)

// A SCAN cursor over a Cluster holds a shard's own cursor, that shard's number, and a checksum of the layout.
const layoutChecksums = 1 << 12

// planScan walks the shards one after the other. After a change of layout it starts again, since SCAN may repeat keys but not miss any.
func (s *session) planScan(call *store.Call) merger {
	cursor, err := strconv.ParseUint(string(call.Args[1]), 10, 64)
	position, checksum, shards := cursor/layoutChecksums, s.pipe.Map.Checksum()%layoutChecksums, uint64(len(s.pipe.Map.Shards))
	if err != nil || cursor != 0 && position == 0 {
		return s.answer(resp.EncodeError(resp.Error("ERR invalid cursor")))
	} else if cursor%layoutChecksums != checksum {
		position = 0
	}
	shard, args := position%shards, slices.Clone(call.Args)
	args[1] = strconv.AppendUint(nil, position/shards, 10)
	o := s.newOp(&store.Call{Request: store.Request{Spec: call.Spec, Args: args}})
	o.Slot = s.pipe.Map.Shards[shard].Slot
	s.pipe.Dispatch(o)
	return func(ops []pipeline.Op, out *resp.Writer) {
		page := ops[0].Reply.Items()
		if len(page) != 2 {
			out.Raw(ops[0].Reply)
			return
		}
		next, _ := strconv.ParseUint(page[0].Text(), 10, 64)
		if next == 0 {
			shard = (shard + 1) % shards
		}
		next = next*shards + shard
		if next != 0 {
			next = next*layoutChecksums + checksum
		}
		out.Array(2)
		out.Text(strconv.FormatUint(next, 10))
		out.Raw(page[1])
	}
}
