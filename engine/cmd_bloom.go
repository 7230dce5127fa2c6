package engine

import (
	"github.com/tiercel-cache/tiercel/engine/ds/bloom"
	"github.com/tiercel-cache/tiercel/engine/ds/hashtable"
	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/resp"
)

var bloomCommands = family{
	command.BFReserve: (*session).bloomReserve,
	command.BFAdd:     func(c *session, args [][]byte) error { return c.bloomAdd(args, false) },
	command.BFMAdd:    func(c *session, args [][]byte) error { return c.bloomAdd(args, true) },
	command.BFExists:  func(c *session, args [][]byte) error { return c.bloomExists(args, false) },
	command.BFMExists: func(c *session, args [][]byte) error { return c.bloomExists(args, true) },
	command.BFInfo:    (*session).bloomInfo,
}

type bloomObject struct{ *bloom.Filter }

func (b bloomObject) clone() object { return bloomObject{b.Clone()} }
func (b bloomObject) bytes() int    { return b.Bytes() }

func (b bloomObject) release(int) bool {
	b.Release()
	return true
}

// bloomIn returns nil for a missing key.
func (c *session) bloomIn(e hashtable.Entry, err error) (*bloom.Filter, error) {
	if !e.Exists() {
		return nil, err
	}
	boxed, _ := c.engine.objects.of(e).(bloomObject)
	return boxed.Filter, nil
}

type bloomOptions struct {
	errorRate           float64
	capacity, expansion int64
}

var defaultBloom = bloomOptions{errorRate: 0.01, capacity: 100, expansion: 2}

func (db *database) createBloom(key []byte, o bloomOptions) (*bloom.Filter, error) {
	filter := bloom.New(db.engine.arena, o.expansion)
	if err := filter.Reserve(o.capacity, o.errorRate); err != nil {
		return nil, err
	}
	db.putObject(key, hashtable.Entry{}, hashtable.Shape{Kind: kindBloom}, bloomObject{filter})
	return filter, nil
}

func (o *bloomOptions) parse(words [][]byte) (err error) {
	const loosestRate = 0.25
	rate, ok := resp.ParseFloat(words[0])
	switch o.capacity, err = parseIntOr(words[1], "ERR bad capacity"); {
	case !ok:
		return resp.Error("ERR bad error rate")
	case rate <= 0 || rate >= 1:
		return resp.Error("ERR error rate must be in the range (0.000000, 1.000000)")
	case err != nil:
		return err
	case o.capacity < 1 || o.capacity > 1<<30:
		return resp.Error("ERR capacity must be in the range [1, 1073741824]")
	}
	o.errorRate = min(rate, loosestRate)
	return o.parseGrowth(words[2:])
}

func (o *bloomOptions) parseGrowth(words [][]byte) (err error) {
	fixed, expands := false, false
	for i := 0; i < len(words) && err == nil; i++ {
		switch {
		case resp.Is(words[i], "nonscaling"):
			fixed = true
		case !resp.Is(words[i], "expansion"):
			err = resp.ErrSyntax
		case i+1 == len(words):
			err = resp.Error("ERR no expansion")
		default:
			i++
			o.expansion, err = parseIntOr(words[i], "ERR bad expansion")
			expands = o.expansion != 0
		}
	}
	switch {
	case err != nil:
	case fixed && expands:
		err = resp.Error("Nonscaling filters cannot expand")
	case o.expansion < 0 || o.expansion > 32768:
		err = resp.Error("ERR expansion must be in the range [0, 32768]")
	case fixed:
		o.expansion = 0
	}
	return err
}

func (c *session) bloomReserve(args [][]byte) error {
	if len(args) > 7 {
		return resp.WrongArity("bf.reserve")
	}
	o := defaultBloom
	if err := o.parse(args[2:]); err != nil {
		return err
	}
	e, err := c.editAs(args[1], kindBloom)
	if e.Exists() {
		return resp.Error("ERR item exists")
	}
	if err == nil {
		_, err = c.db.createBloom(args[1], o)
	}
	if err != nil {
		return err
	}
	c.db.changed(args[1], classModule, "bf.reserve")
	c.out.OK()
	return nil
}

// bloomAdd ends its replies with an error at the first item that does not fit.
func (c *session) bloomAdd(args [][]byte, many bool) error {
	filter, err := c.bloomIn(c.editAs(args[1], kindBloom))
	if filter == nil && err == nil {
		filter, err = c.db.createBloom(args[1], defaultBloom)
	}
	if err != nil {
		return err
	}
	start, replies, changed := c.out.Len(), 0, false
	for _, item := range args[2:] {
		added, err := filter.Add(item)
		if replies++; err != nil {
			c.out.Error(err)
			break
		}
		c.out.Bool(added)
		changed = changed || added
	}
	if many {
		c.out.Wrap(start, resp.Array, replies)
	}
	if changed {
		c.db.changed(args[1], classModule, "bf.add")
	}
	return nil
}

func (c *session) bloomExists(args [][]byte, many bool) error {
	filter, _ := c.bloomIn(c.readAs(args[1], kindBloom)) // another type holds no item
	if many {
		c.out.Array(len(args) - 2)
	}
	for _, item := range args[2:] {
		c.out.Bool(filter != nil && filter.Has(item))
	}
	return nil
}

func (c *session) bloomInfo(args [][]byte) error {
	if len(args) > 3 {
		return resp.WrongArity("bf.info")
	}
	filter, err := c.bloomIn(c.readAs(args[1], kindBloom))
	if err != nil {
		return err
	}
	if filter == nil {
		return resp.Error("ERR not found")
	}
	capacity, items := filter.Totals()
	start, shown, all := c.out.Len(), 0, len(args) == 2
	for _, fact := range [...]struct {
		word, label string
		value       int64
	}{
		{"capacity", "Capacity", capacity},
		{"size", "Size", int64(filter.Bytes())},
		{"filters", "Number of filters", int64(len(filter.Layers))},
		{"items", "Number of items inserted", items},
		{"expansion", "Expansion rate", filter.Expansion},
	} {
		if !all && !resp.Is(args[2], fact.word) {
			continue
		}
		if shown++; all || c.out.RESP3 {
			c.out.Status(fact.label)
		}
		if fact.word == "expansion" && fact.value == 0 {
			c.out.Null()
		} else {
			c.out.Int64(fact.value)
		}
	}
	switch {
	case shown == 0:
		return resp.Error("Invalid information value")
	case all || c.out.RESP3:
		c.out.Wrap(start, resp.Map, shown)
	default:
		c.out.Wrap(start, resp.Array, shown)
	}
	return nil
}
