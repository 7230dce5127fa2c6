package stream

import (
	"github.com/tiercel-cache/tiercel/engine/cmd"
	"github.com/tiercel-cache/tiercel/engine/ds/stream"
	"github.com/tiercel-cache/tiercel/engine/keyspace"
	"github.com/tiercel-cache/tiercel/engine/value"
	"github.com/tiercel-cache/tiercel/internal/resp"
)

const errStreamRequired resp.Error = "ERR The XGROUP subcommand requires the key to exist. Note that for CREATE you may " +
	"want to use the MKSTREAM option to create an empty stream automatically."

func errNoStreamOrGroup(key, group []byte) resp.Error {
	return resp.Errorf("NOGROUP No such key '%s' or consumer group '%s'", resp.BeforeNUL(key), resp.BeforeNUL(group))
}

func errNoGroup(key, group []byte) resp.Error {
	return resp.Errorf("NOGROUP No such consumer group '%s' for key name '%s'", resp.BeforeNUL(group), resp.BeforeNUL(key))
}

// editGroup returns nil for whichever is missing.
func editGroup(tx *keyspace.Tx, key, name []byte) (*stream.Stream, *stream.Group, error) {
	s, err := editStream(tx, key)
	if s == nil {
		return nil, nil, err
	}
	return s, s.Group(name), nil
}

// xgroupTarget finds the group of an XGROUP subcommand, which must exist.
func xgroupTarget(tx *keyspace.Tx, args [][]byte) (*stream.Stream, *stream.Group, error) {
	s, g, err := editGroup(tx, args[2], args[3])
	switch {
	case err != nil:
	case s == nil:
		err = errStreamRequired
	case g == nil:
		err = errNoGroup(args[2], args[3])
	}
	return s, g, err
}

// seeConsumer finds or adds a consumer, and notes that it has been seen.
func seeConsumer(tx *keyspace.Tx, key []byte, g *stream.Group, name []byte) *stream.Consumer {
	consumer := g.Consumer(name)
	if consumer == nil {
		consumer = g.AddConsumer(name, tx.Keyspace.Now)
		tx.DB.Annotated(key, "xgroup-createconsumer")
	}
	consumer.Seen = tx.Keyspace.Now
	return consumer
}

func parseXGroupOptions(args [][]byte, creating bool) (read int64, makeStream bool, err error) {
	read = stream.Unknown
	for i := 5; i < len(args) && err == nil; i++ {
		switch {
		case creating && resp.Is(args[i], "mkstream"):
			makeStream = true
		case i+1 < len(args) && resp.Is(args[i], "entriesread"):
			i++
			read, err = cmd.ParseInt(args[i])
			if read < stream.Unknown {
				err = resp.Error("ERR value for ENTRIESREAD must be positive or -1")
			}
		default:
			err = resp.WrongUsage(args)
		}
	}
	return read, makeStream, err
}

func xgroupCreate(tx *keyspace.Tx, args [][]byte) error {
	key, name := args[2], args[3]
	read, makeStream, err := parseXGroupOptions(args, true)
	if err != nil {
		return err
	}
	var id stream.ID
	s, g, err := editGroup(tx, key, name)
	switch {
	case err != nil:
	case s == nil && !makeStream:
		err = errStreamRequired
	case len(args) > 8:
		err = resp.WrongUsage(args)
	case !isSign(args[4], '$'):
		id, err = parseID(args[4])
	case s != nil:
		id = s.LastID
	}
	if err != nil {
		return err
	}
	if g != nil {
		return resp.Error("BUSYGROUP Consumer Group name already exists")
	}
	if s == nil {
		value.CreateStream(tx.DB, key).AddGroup(name, id, min(read, 0))
		tx.DB.Changed(key, keyspace.ClassStream, "xgroup-create")
	} else {
		s.AddGroup(name, id, min(read, s.Added))
		tx.DB.Annotated(key, "xgroup-create")
	}
	tx.Out.OK()
	return nil
}

func xgroupSetID(tx *keyspace.Tx, args [][]byte) error {
	read, _, err := parseXGroupOptions(args, false)
	if err != nil {
		return err
	}
	var id stream.ID
	s, g, err := xgroupTarget(tx, args)
	switch {
	case err != nil:
	case len(args) > 7:
		err = resp.WrongUsage(args)
	case isSign(args[4], '$'):
		id = s.LastID
	default:
		id, err = parseBound(args[4], 0)
	}
	if err != nil {
		return err
	}
	g.LastID, g.Read = id, min(read, s.Added)
	tx.DB.Annotated(args[2], "xgroup-setid")
	tx.Out.OK()
	return nil
}

func xgroupDestroy(tx *keyspace.Tx, args [][]byte) error {
	s, g, err := xgroupTarget(tx, args)
	if s == nil {
		return err
	}
	tx.Out.Flag(g != nil)
	if g != nil {
		g.Remove()
		tx.DB.Annotated(args[2], "xgroup-destroy")
		tx.DB.SignalWaiters(args[2])
	}
	return nil
}

func xgroupCreateConsumer(tx *keyspace.Tx, args [][]byte) error {
	_, g, err := xgroupTarget(tx, args)
	if err != nil {
		return err
	}
	missing := g.Consumer(args[4]) == nil
	tx.Out.Flag(missing)
	if missing {
		seeConsumer(tx, args[2], g, args[4])
	}
	return nil
}

func xgroupDelConsumer(tx *keyspace.Tx, args [][]byte) error {
	_, g, err := xgroupTarget(tx, args)
	if err != nil {
		return err
	}
	pending := 0
	if consumer := g.Consumer(args[4]); consumer != nil {
		pending = consumer.PendingCount()
		g.RemoveConsumer(consumer)
		tx.DB.Annotated(args[2], "xgroup-delconsumer")
	}
	tx.Out.Int(pending)
	return nil
}

func xack(tx *keyspace.Tx, args [][]byte) error {
	_, g, err := editGroup(tx, args[1], args[2])
	acknowledged := 0
	if g != nil {
		acknowledged, err = countIDs(args[3:], g.Acknowledge)
	}
	tx.Out.Int(acknowledged)
	if acknowledged > 0 {
		tx.DB.Annotated(args[1], "")
	}
	return err
}
