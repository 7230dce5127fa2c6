package engine

import (
	"github.com/tiercel-cache/tiercel/engine/ds/stream"
	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/resp"
)

var streamGroupCommands = family{
	command.XGroupCreate:         (*session).xgroupCreate,
	command.XGroupSetID:          (*session).xgroupSetID,
	command.XGroupDestroy:        (*session).xgroupDestroy,
	command.XGroupCreateConsumer: (*session).xgroupCreateConsumer,
	command.XGroupDelConsumer:    (*session).xgroupDelConsumer,
	command.XAck:                 (*session).xack,
}

const errStreamRequired resp.Error = "ERR The XGROUP subcommand requires the key to exist. Note that for CREATE you may " +
	"want to use the MKSTREAM option to create an empty stream automatically."

func errNoStreamOrGroup(key, group []byte) resp.Error {
	return resp.Errorf("NOGROUP No such key '%s' or consumer group '%s'", resp.BeforeNUL(key), resp.BeforeNUL(group))
}

func errNoStreamGroup(key, group []byte) resp.Error {
	return resp.Errorf("NOGROUP No such consumer group '%s' for key name '%s'", resp.BeforeNUL(group), resp.BeforeNUL(key))
}

// editStreamGroup returns nil for whichever is missing.
func (c *session) editStreamGroup(key, name []byte) (*stream.Stream, *stream.Group, error) {
	s, err := c.editStream(key)
	if s == nil {
		return nil, nil, err
	}
	return s, s.Group(name), nil
}

// xgroupTarget finds the group of an XGROUP subcommand, which must exist.
func (c *session) xgroupTarget(args [][]byte) (*stream.Stream, *stream.Group, error) {
	s, g, err := c.editStreamGroup(args[2], args[3])
	switch {
	case err != nil:
	case s == nil:
		err = errStreamRequired
	case g == nil:
		err = errNoStreamGroup(args[2], args[3])
	}
	return s, g, err
}

// streamConsumer finds or adds a consumer, and notes that it has been seen.
func (c *session) streamConsumer(key []byte, g *stream.Group, name []byte) *stream.Consumer {
	consumer := g.Consumer(name)
	if consumer == nil {
		consumer = g.AddConsumer(name, c.engine.now)
		c.db.annotated(key, "xgroup-createconsumer")
	}
	consumer.Seen = c.engine.now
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
			if read, err = parseInt(args[i]); read < stream.Unknown {
				err = resp.Error("ERR value for ENTRIESREAD must be positive or -1")
			}
		default:
			err = errSubcommand(args)
		}
	}
	return read, makeStream, err
}

func (c *session) xgroupCreate(args [][]byte) error {
	key, name := args[2], args[3]
	read, makeStream, err := parseXGroupOptions(args, true)
	if err != nil {
		return err
	}
	var id stream.ID
	s, g, err := c.editStreamGroup(key, name)
	switch {
	case err != nil:
	case s == nil && !makeStream:
		err = errStreamRequired
	case len(args) > 8:
		err = errSubcommand(args)
	case !isStreamSign(args[4], '$'):
		id, err = parseStreamID(args[4])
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
		c.db.createStream(key).AddGroup(name, id, min(read, 0))
		c.db.changed(key, classStream, "xgroup-create")
	} else {
		s.AddGroup(name, id, min(read, s.Added))
		c.db.annotated(key, "xgroup-create")
	}
	c.out.OK()
	return nil
}

func (c *session) xgroupSetID(args [][]byte) error {
	read, _, err := parseXGroupOptions(args, false)
	if err != nil {
		return err
	}
	var id stream.ID
	s, g, err := c.xgroupTarget(args)
	switch {
	case err != nil:
	case len(args) > 7:
		err = errSubcommand(args)
	case isStreamSign(args[4], '$'):
		id = s.LastID
	default:
		id, err = parseStreamBound(args[4], 0)
	}
	if err != nil {
		return err
	}
	g.LastID, g.Read = id, min(read, s.Added)
	c.db.annotated(args[2], "xgroup-setid")
	c.out.OK()
	return nil
}

func (c *session) xgroupDestroy(args [][]byte) error {
	s, g, err := c.xgroupTarget(args)
	if s == nil {
		return err
	}
	if c.out.Flag(g != nil); g != nil {
		g.Remove()
		c.db.annotated(args[2], "xgroup-destroy")
		c.db.signalWaiters(args[2])
	}
	return nil
}

func (c *session) xgroupCreateConsumer(args [][]byte) error {
	_, g, err := c.xgroupTarget(args)
	if err != nil {
		return err
	}
	missing := g.Consumer(args[4]) == nil
	if c.out.Flag(missing); missing {
		c.streamConsumer(args[2], g, args[4])
	}
	return nil
}

func (c *session) xgroupDelConsumer(args [][]byte) error {
	_, g, err := c.xgroupTarget(args)
	if err != nil {
		return err
	}
	pending := 0
	if consumer := g.Consumer(args[4]); consumer != nil {
		pending = consumer.PendingCount()
		g.RemoveConsumer(consumer)
		c.db.annotated(args[2], "xgroup-delconsumer")
	}
	c.out.Int(pending)
	return nil
}

func (c *session) xack(args [][]byte) error {
	_, g, err := c.editStreamGroup(args[1], args[2])
	acknowledged := 0
	if g != nil {
		acknowledged, err = countStreamIDs(args[3:], g.Acknowledge)
	}
	if c.out.Int(acknowledged); acknowledged > 0 {
		c.db.annotated(args[1], "")
	}
	return err
}
