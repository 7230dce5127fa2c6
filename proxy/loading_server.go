package proxy

import (
	"fmt"

	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/resp"
	"github.com/tiercel-cache/tiercel/internal/store"
)

const errLoading resp.Error = "LOADING Redis is loading the dataset in memory"

// allowedWhileLoading is what client libraries send as they connect.
var allowedWhileLoading = []*command.Spec{command.Info, command.Select, command.ClientSetInfo, command.ClientSetName, command.ClientID}

// NewLoadingServer returns a server that stands in for one whose data is being loaded. Clients can log in
// and ask INFO how far the load has come, and all else gets LOADING. The store must be an empty one of its own.
func NewLoadingServer(o Options, loadedBytes func() int64) *Server {
	s := New(o)
	s.backend.BusyState.Store(&store.BusyState{Refusal: errLoading, Allowed: allowedWhileLoading})
	for _, spec := range command.All() {
		if !s.store.Serves(spec) && spec != command.Multi {
			s.Commands.handlers[spec.ID] = func(*Conn, [][]byte) error { return errLoading } // so that it is not called unknown
		}
	}
	s.Commands.handlers[command.Info.ID] = func(c *Conn, _ [][]byte) error {
		c.Out.Verbatim(fmt.Sprintf("# Server\r\nredis_version:%s\r\nredis_mode:standalone\r\n\r\n"+
			"# Persistence\r\nloading:1\r\nloading_loaded_bytes:%d\r\n\r\n# Replication\r\nrole:master\r\n", command.RedisVersion, loadedBytes()))
		return nil
	}
	return s
}
