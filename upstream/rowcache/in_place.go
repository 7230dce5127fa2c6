package rowcache

import (
	"bytes"

	"github.com/tiercel-cache/tiercel/internal/cache"
	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/resp"
	"github.com/tiercel-cache/tiercel/internal/store"
	"github.com/tiercel-cache/tiercel/upstream/client"
	"github.com/tiercel-cache/tiercel/upstream/pipeline"
)

// A copy is checked by fetching all of it, which SISMEMBER on a large set cannot afford each time. So L1 keeps the record
// of a collection that has passed, until the key changes. Until then its reads run in the upstream, beside a read of the record.

// smallCollection is the most fields that cost about as little to fetch as one does.
const smallCollection = 64

// readsInPlace reports whether a call only reads one collection, which L1 could vouch for.
func (s *Session) readsInPlace(call *store.Call) bool {
	switch spec := call.Spec; spec.Group {
	case command.GroupSet, command.GroupSortedSet, command.GroupList, command.GroupHash:
		return spec.Is(command.ReadOnly) && !isScan(spec) && len(call.Dependencies) == 1 && !call.Dependencies[0].IsCacheAside() && hasOneKey(call) &&
			s.L1.MayVouchFor(&call.Dependencies[0])
	default:
		return false
	}
}

func hasOneKey(call *store.Call) bool {
	var buffer [4]command.Key
	return len(call.Spec.AppendKeys(buffer[:0], call.Args)) == 1
}

// An inPlaceRead is a call whose collection has passed with some record.
type inPlaceRead struct {
	call    *store.Call
	record  []byte
	version cache.Version
}

// readInPlace gives each read a finished Load with its reply. It returns those whose copies must be fetched after all.
func (s *Session) readInPlace(reads []inPlaceRead) (left []inPlaceRead) {
	if len(reads) == 0 {
		return nil
	}
	pl, resp3, valid := s.fetcher(), s.Pipe.Mode.RESP3, s.Cache.valid.Load()
	for _, r := range reads {
		loc := s.Cache.locateDependency(&r.call.Dependencies[0])
		request := &pipeline.Request{Atomic: []client.Words{{"GETEX", loc.record}, {"EXISTS", loc.key}, resp.Strings(r.call.Args)}}
		pl.Send(pipeline.Op{Compound: request, Mode: client.Mode{DB: int32(loc.db), RESP3: resp3}, Slot: loc.slot})
	}
	for i, o := range pl.Run() {
		r, results := &reads[i], o.Reply.Items()
		dep := &r.call.Dependencies[0]
		if len(results) != 3 || results[0].IsError() || !bytes.Equal(results[0].Bytes(), r.record) || results[1].Int() != 1 || results[2].IsError() ||
			string(r.record[:tokenDigits]) != valid.tagOn(o.Batch.Conn, dep.Policy) {
			left = append(left, *r)
			continue
		}
		dep.Load, dep.Missing = &cache.Load{Reply: results[2], RESP3: resp3, InKey: true, Version: r.version, Era: s.removals + 1}, false
		dep.Load.Finish(cache.Value{}, nil)
	}
	return left
}

// isUnusable reports whether a call was read in place before its client changed in a way that rules the reply out.
func (s *Session) isUnusable(call *store.Call, load *cache.Load) bool {
	return load.Reply != nil && (load.RESP3 != s.Pipe.Mode.RESP3 || !s.readsInPlace(call))
}
