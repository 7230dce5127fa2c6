package engine

import "github.com/tiercel-cache/tiercel/internal/command"

var hashExpireCommands = family{
	command.HExpire:      inSeconds.binding((*session).hexpire),
	command.HPExpire:     inMillis.binding((*session).hexpire),
	command.HExpireAt:    atSecond.binding((*session).hexpire),
	command.HPExpireAt:   atMilli.binding((*session).hexpire),
	command.HTTL:         inSeconds.binding((*session).httl),
	command.HPTTL:        inMillis.binding((*session).httl),
	command.HExpireTime:  atSecond.binding((*session).httl),
	command.HPExpireTime: atMilli.binding((*session).httl),
	command.HPersist:     (*session).hpersist,
	command.HGetDel:      (*session).hgetDel,
	command.HGetEx:       (*session).hgetEx,
	command.HSetEx:       (*session).hsetEx,
}

// What these commands answer for a field.
const (
	fieldMissing    = -2
	fieldPersistent = -1
	fieldRefused    = 0
	fieldChanged    = 1
	fieldDeleted    = 2
)

// fieldEdits gathers what one command did to expiry times, to announce each kind once.
type fieldEdits struct{ persisted, expiring, deleted bool }

func (f *fieldEdits) expire(h *hash, field []byte, expireAt int64) (outcome int) {
	if expireAt <= h.db.engine.now {
		h.delete(field)
		f.deleted = true
		return fieldDeleted
	}
	h.setExpireAt(field, expireAt)
	f.expiring = true
	return fieldChanged
}

func (f *fieldEdits) persist(h *hash, field []byte) (outcome int) {
	switch _, expireAt, found := h.find(field); {
	case !found:
		return fieldMissing
	case expireAt == 0:
		return fieldPersistent
	}
	h.setExpireAt(field, 0)
	f.persisted = true
	return fieldChanged
}

func (f *fieldEdits) announce(h *hash) {
	if f.persisted {
		h.db.changed(h.key, classHash, "hpersist")
	}
	if f.expiring {
		h.db.changed(h.key, classHash, "hexpire")
	}
	if f.deleted {
		h.changed("hdel")
	}
}

func (c *session) hexpire(args [][]byte, unit timeUnit) error {
	h, err := c.editHash(args[1])
	if err != nil {
		return err
	}
	expireAt, err := c.parseFieldExpireAt(args[2], unit)
	if err != nil {
		return err
	}
	fields, condition, err := parseExpiringFields(args[3:])
	if err != nil {
		return err
	}
	var edits fieldEdits
	c.out.Array(len(fields))
	for _, field := range fields {
		switch _, old, found := h.find(field); {
		case !found:
			c.out.Int(fieldMissing)
		case !condition.allows(old, expireAt):
			c.out.Int(fieldRefused)
		default:
			c.out.Int(edits.expire(&h, field, expireAt))
		}
	}
	edits.announce(&h)
	return nil
}

func (c *session) httl(args [][]byte, unit timeUnit) error {
	h, fields, err := openFields(args, c.readHash)
	c.out.Array(len(fields))
	for _, field := range fields {
		_, amount, found := h.find(field)
		switch {
		case !found:
			c.out.Int(fieldMissing)
		case amount == 0:
			c.out.Int(fieldPersistent)
		default:
			if unit.isRelative() {
				amount -= c.engine.now
			}
			if unit.isSeconds() {
				amount = (amount + 999) / 1000
			}
			c.out.Int64(amount)
		}
	}
	return err
}

func (c *session) hpersist(args [][]byte) error {
	h, fields, err := openFields(args, c.editHash)
	var edits fieldEdits
	c.out.Array(len(fields))
	for _, field := range fields {
		c.out.Int(edits.persist(&h, field))
	}
	edits.announce(&h)
	return err
}

func (c *session) hgetDel(args [][]byte) error {
	h, fields, err := openFields(args, c.editHash)
	if err := c.reserveFields(&h, fields); err != nil {
		return err
	}
	var edits fieldEdits
	c.out.Array(len(fields))
	for _, field := range fields {
		c.out.BulkOrNull(h.get(field))
		edits.deleted = h.delete(field) || edits.deleted
	}
	edits.announce(&h)
	return err
}

func (c *session) hgetEx(args [][]byte) error {
	h, err := c.editHash(args[1])
	if err != nil {
		return err
	}
	o, err := c.parseFieldOptions(args[2:], false)
	if err == nil {
		err = c.reserveFields(&h, o.fields)
	}
	var edits fieldEdits
	c.out.Array(len(o.fields))
	for i := 0; i < len(o.fields) && err == nil; i++ {
		value, found := h.get(o.fields[i])
		switch c.out.BulkOrNull(value, found); {
		case found && o.timed:
			edits.expire(&h, o.fields[i], o.expireAt)
		case o.plain:
			edits.persist(&h, o.fields[i])
		}
	}
	edits.announce(&h)
	return err
}

func (c *session) hsetEx(args [][]byte) error {
	o, err := c.parseFieldOptions(args[2:], true)
	if err != nil {
		return err
	}
	h, err := c.editHash(args[1])
	if err != nil {
		return err
	}
	for i := 0; i < len(o.fields) && (o.ifMissing || o.ifPresent); i += 2 {
		if _, found := h.get(o.fields[i]); found != o.ifPresent {
			c.out.Int(0)
			return nil
		}
	}
	var edits fieldEdits
	for i := 0; i < len(o.fields); i += 2 {
		if h.write(o.fields[i], o.fields[i+1], o.plain); o.timed {
			edits.expire(&h, o.fields[i], o.expireAt)
		}
	}
	c.db.changed(h.key, classHash, "hset")
	edits.announce(&h)
	c.out.Int(1)
	return nil
}
