package upstream

import (
	"github.com/tiercel-cache/tiercel/internal/l2"
	"github.com/tiercel-cache/tiercel/internal/resp"
)

// selectDB lets the upstream judge the number. Later commands take the links that are in that database.
func (s *session) selectDB(call *l2.Call, out *resp.Writer) error {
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

func (s *session) useDatabase(number []byte) {
	db, _ := resp.ParseInt(number)
	s.dialect.db = int32(db)
	s.client.DB.Store(int32(db))
}
