package upstream

import (
	"github.com/tiercel-cache/tiercel/internal/resp"
	"github.com/tiercel-cache/tiercel/internal/store"
	"github.com/tiercel-cache/tiercel/upstream/client"
	"github.com/tiercel-cache/tiercel/upstream/pipeline"
)

// selectDB makes later commands use the connections that are in that database.
func (s *session) selectDB(call *store.Call, out *resp.Writer) error {
	if err := s.trySelect(s.pipe, call); err != nil {
		return err
	}
	s.useDatabase(call.Args[1])
	out.OK()
	return nil
}

// trySelect has the upstream validate the number, on an empty pipeline. The first time takes a connection
// that is not used again, since the upstream's user may be allowed into a database and not back.
func (s *session) trySelect(pl *pipeline.Pipeline, call *store.Call) error {
	o := pipeline.Op{Compound: &pipeline.Request{Command: resp.Strings(call.Args)}, ConnKind: pipeline.Dedicated}
	db, valid := resp.ParseInt(call.Args[1])
	if _, known := s.store.databases.Load(db); valid && known {
		o.ConnKind, o.Mode = pipeline.Shared, client.Mode{DB: int32(db), RESP3: s.pipe.Mode.RESP3}
	}
	pl.Send(o)
	defer pl.Retire(1)
	o = pl.Run()[0]
	if o.ConnKind == pipeline.Dedicated && !o.Reply.IsError() {
		o.Batch.Conn.Retire()
		s.store.databases.Store(db, true)
	}
	return o.Reply.Err()
}

// checkQueuedSelect refuses a SELECT after which policies would be applied for the wrong database.
// The proxy has taken it to succeed if, and only if, the number is below store.Databases.
func (s *session) checkQueuedSelect(call *store.Call) error {
	db, valid := resp.ParseInt(call.Args[1])
	if !s.store.Rows.IsOn() || !valid || db < 0 {
		return nil
	} else if db >= store.Databases {
		return resp.Errorf("ERR with MySQL policies, a transaction can select only a database below %d", store.Databases)
	} else if _, known := s.store.databases.Load(db); known {
		return nil
	}
	s.pipe.Flush()
	return s.trySelect(s.store.router.New(), call)
}

func (s *session) useDatabase(number []byte) {
	db, _ := resp.ParseInt(number)
	s.pipe.Mode.DB = int32(db)
	s.client.DB.Store(int32(db))
}
