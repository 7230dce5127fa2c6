package upstream

import (
	"github.com/tiercel-cache/tiercel/internal/resp"
	"github.com/tiercel-cache/tiercel/internal/store"
	"github.com/tiercel-cache/tiercel/upstream/client"
)

// selectDB has the upstream validate the number. Later commands use the connections that are in that database.
func (s *session) selectDB(call *store.Call, out *resp.Writer) error {
	o := s.add()
	defer s.retire(1)
	db, valid := resp.ParseInt(call.Args[1])
	_, known := s.store.databases.Load(db)
	if o.compound = (&internalRequest{requests: []words{wordsOf(call.Args)}}); valid && known {
		o.mode = client.Mode{DB: int32(db), RESP3: s.mode.RESP3}
	} else {
		o.connKind = connDedicated // the upstream's user may be allowed into a database and not back
	}
	if reply := s.runAlone(o); reply.IsError() {
		return reply.Err()
	}
	if o.connKind == connDedicated {
		o.batch.Conn.Retire()
		s.store.databases.Store(db, true)
	}
	s.useDatabase(call.Args[1])
	out.OK()
	return nil
}

// checkQueuedSelect refuses a SELECT after which policies would be applied for the wrong database.
// The proxy has taken it to succeed if, and only if, the number is below store.Databases.
func (s *session) checkQueuedSelect(call *store.Call) error {
	db, valid := resp.ParseInt(call.Args[1])
	if s.store.opts.Copies == nil || !valid || db < 0 {
		return nil
	} else if db >= store.Databases {
		return resp.Errorf("ERR with MySQL policies, a transaction can select only a database below %d", store.Databases)
	} else if _, known := s.store.databases.Load(db); known {
		return nil
	}
	s.flush()
	pl := s.store.newPipeline(nil)
	o := pl.add()
	o.compound, o.connKind = &internalRequest{requests: []words{wordsOf(call.Args)}}, connDedicated
	pl.dispatch(o)
	if pl.run(); o.batch != nil {
		o.batch.Conn.Retire()
	}
	if !o.reply.IsError() {
		s.store.databases.Store(db, true)
	}
	return o.reply.Err()
}

func (s *session) useDatabase(number []byte) {
	db, _ := resp.ParseInt(number)
	s.mode.DB = int32(db)
	s.client.DB.Store(int32(db))
}
