package upstream

import (
	"github.com/tiercel-cache/tiercel/internal/resp"
	"github.com/tiercel-cache/tiercel/internal/store"
)

// selectDB lets the upstream judge the number. Later commands take the links that are in that database.
func (s *session) selectDB(call *store.Call, out *resp.Writer) error {
	o := s.add()
	defer s.retire(1)
	db, valid := resp.ParseInt(call.Args[1])
	_, known := s.store.databases.Load(db)
	if o.compound = (&errand{requests: []words{wordsOf(call.Args)}}); valid && known {
		o.dialect = dialect{int32(db), s.dialect.resp3}
	} else {
		o.way = borrowedWay // the upstream's user may be allowed into a database and not back
	}
	if reply := s.runAlone(o); reply.isError() {
		return reply.Err()
	}
	if o.way == borrowedWay {
		o.parcel.link.retire()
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
	c := s.store.newConvoy(nil)
	o := c.add()
	o.compound, o.way = &errand{requests: []words{wordsOf(call.Args)}}, borrowedWay
	c.dispatch(o)
	if c.run(); o.parcel != nil {
		o.parcel.link.retire()
	}
	if !o.reply.isError() {
		s.store.databases.Store(db, true)
	}
	return o.reply.Err()
}

func (s *session) useDatabase(number []byte) {
	db, _ := resp.ParseInt(number)
	s.dialect.db = int32(db)
	s.client.DB.Store(int32(db))
}
