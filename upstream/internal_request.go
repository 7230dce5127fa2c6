package upstream

import (
	"cmp"

	"github.com/tiercel-cache/tiercel/internal/resp"
	"github.com/tiercel-cache/tiercel/upstream/client"
)

// An internalRequest is one that the sidecar makes for itself. Its reply is that of its first command
// or, if it is atomic, EXEC's.
type internalRequest struct {
	requests []words
	// compose, if set, makes the requests for the server that a connection has reached.
	compose func(cn *client.Conn) []words
	atomic  bool
	// conn is the one that brought the reply.
	conn *client.Conn
}

func (req *internalRequest) encode(cn *client.Conn, w *resp.Writer) int {
	requests := req.requests
	if req.compose != nil {
		<-cn.HandshakeDone
		requests = req.compose(cn)
	}
	if req.atomic {
		requests = append(append([]words{{"MULTI"}}, requests...), words{"EXEC"})
	}
	for _, request := range requests {
		request.AppendTo(w)
	}
	return len(requests)
}

func (req *internalRequest) decode(cn *client.Conn, replies []Reply) Reply {
	if req.conn = cn; !req.atomic {
		return replies[0]
	} else if refusal := client.FirstError(replies); refusal != nil {
		return refusal
	}
	return replies[len(replies)-1]
}

// internalPipeline returns a pipeline that fails fast on an unhealthy node.
func (s *Store) internalPipeline() *pipeline {
	pl := s.newPipeline(nil)
	pl.failFast = true
	return &pl
}

// addInternal dispatches an idempotent request, which is retried if its reply is lost.
func (pl *pipeline) addInternal(db, slot int, req *internalRequest) {
	o := pl.add()
	o.compound, o.mode, o.slot = req, client.Mode{DB: int32(db)}, int16(slot)
	pl.dispatch(o)
}

func (pl *pipeline) addRequest(db, slot int, request ...string) {
	pl.addInternal(db, slot, &internalRequest{requests: []words{request}})
}

func (s *Store) askOne(db, slot int, request words) Reply {
	pl := s.internalPipeline()
	pl.addRequest(db, slot, request...)
	pl.run()
	return pl.ops[0].reply
}

// firstFailure returns the first error reply of a pipeline that has run.
func (pl *pipeline) firstFailure() (err error) {
	for _, o := range pl.ops {
		err = cmp.Or(err, o.reply.Err())
	}
	return err
}

// connOf returns the connection that answered an internal request, if its reply is no error.
func (pl *pipeline) connOf(i int) *client.Conn {
	req, _ := pl.ops[i].compound.(*internalRequest)
	return req.conn
}
