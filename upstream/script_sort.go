package upstream

import (
	"slices"

	"github.com/tiercel-cache/tiercel/internal/store"
	"github.com/tiercel-cache/tiercel/upstream/client"
	"github.com/tiercel-cache/tiercel/upstream/scriptguard"
)

// A guardedSort runs a SORT whose patterns may lead to a policy's keys as a script, whose guard judges each key that they make.
type guardedSort struct {
	scriptContext
	args [][]byte
}

var sortScript = []byte(scriptguard.Bare.Lua + "return redis.pcall(unpack(ARGV))")

func newGuardedSort(call *store.Call, context scriptContext) rewrite {
	for _, key := range call.Spec.AppendKeys(nil, call.Args) {
		context.keys = append(context.keys, call.Args[key.Index])
	}
	return &guardedSort{context, call.Args}
}

func (c *guardedSort) request(cn *client.Conn) [][]byte {
	return c.appendArgs(slices.Concat([][]byte{[]byte("EVAL"), sortScript, {'0' + byte(len(c.keys))}}, c.keys, c.args), cn, false)
}

func (*guardedSort) review(_ *client.Conn, reply Reply) Reply { return reply }
