package upstream

import (
	"bytes"

	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/resp"
	"github.com/tiercel-cache/tiercel/internal/store"
)

// readCounts is a batch's reads that went to the upstream, whose own counts are those of all its clients.
type readCounts struct{ found, notFound int64 }

// count leaves out as many keys as L1 answered, taking them for ones that were found.
func (r *readCounts) count(call *store.Call, reply []byte, fromL1 int64) {
	var keys readCounts
	keys.classify(call, reply)
	r.found += max(0, keys.found-fromL1)
	r.notFound += max(0, keys.notFound-max(0, fromL1-keys.found))
}

// classify counts a null or an empty collection as a miss.
func (r *readCounts) classify(call *store.Call, reply []byte) {
	switch {
	case call.Spec == nil || !call.Spec.Is(command.ReadOnly) || call.Spec.FirstKey == 0 || len(reply) < 2 || reply[0] == '-':
	case call.Spec == command.MGet:
		for rest := reply[bytes.IndexByte(reply, '\n')+1:]; len(rest) > 0; {
			token, size, err := resp.NextToken(rest)
			if rest = rest[size:]; err != nil {
				return
			}
			r.add(token.Kind != '_')
		}
	case reply[0] == '*' || reply[0] == '%' || reply[0] == '~':
		r.add(reply[1] != '0' && reply[1] != '-')
	default:
		r.add(reply[0] != '_' && (reply[0] != '$' || reply[1] != '-'))
	}
}

func (r *readCounts) add(found bool) {
	if found {
		r.found++
	} else {
		r.notFound++
	}
}

func (r *readCounts) publish(s *Store) {
	if r.found != 0 {
		s.hits.Add(r.found)
	}
	if r.notFound != 0 {
		s.misses.Add(r.notFound)
	}
	*r = readCounts{}
}
