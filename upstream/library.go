package upstream

import (
	"bytes"

	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/store"
	"github.com/tiercel-cache/tiercel/scripts"
)

const functionMissing = "-ERR Function not found"

func callsLibrary(call *store.Call) bool {
	return (call.Spec == command.FCall || call.Spec == command.FCallRO) && bytes.HasPrefix(call.Args[1], []byte(scripts.Prefix))
}

// mayLackLibrary reports whether a call may have to be made again, which the commands behind it must wait for.
func (s *session) mayLackLibrary(call *store.Call) bool {
	if !callsLibrary(call) {
		return false
	}
	sh := s.topology.Serving(int(slotOf(call)))
	return sh == nil || !sh.Primary.HasLibrary.Load()
}

// retryWithLibrary loads the built-in functions, where no library has their name, when a call finds one missing.
// If later commands have been sent, that is left to the next call, which goes alone.
func (s *session) retryWithLibrary(call *store.Call, o *op) {
	if o.batch == nil {
		return
	}
	cn := o.batch.Conn
	if o.reply.HasPrefix(functionMissing) && o.compound == nil && s.sent == 1 {
		replies, err := cn.Do(words{"FUNCTION", "LOAD", scripts.Library}, wordsOf(call.Args))
		if err != nil {
			o.retry = retryReason{lost, err}
			o.reply = o.failure()
		} else if o.batch.Drained = false; !replies[1].HasPrefix("-MOVED") && !replies[1].HasPrefix("-ASK") {
			o.reply = replies[1]
		}
	}
	if missing := o.reply.HasPrefix(functionMissing); missing || !o.reply.IsError() {
		cn.Node.HasLibrary.Store(!missing)
	}
}
