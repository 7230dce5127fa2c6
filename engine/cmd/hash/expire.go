package hash

import (
	"github.com/tiercel-cache/tiercel/engine/cmd"
	"github.com/tiercel-cache/tiercel/engine/keyspace"
	"github.com/tiercel-cache/tiercel/engine/value"
)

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

func (f *fieldEdits) expire(h *value.Hash, field []byte, expireAt int64) (outcome int) {
	if expireAt <= h.DB.Keyspace.Now {
		h.Delete(field)
		f.deleted = true
		return fieldDeleted
	}
	h.SetExpireAt(field, expireAt)
	f.expiring = true
	return fieldChanged
}

func (f *fieldEdits) persist(h *value.Hash, field []byte) (outcome int) {
	switch _, expireAt, found := h.Find(field); {
	case !found:
		return fieldMissing
	case expireAt == 0:
		return fieldPersistent
	}
	h.SetExpireAt(field, 0)
	f.persisted = true
	return fieldChanged
}

func (f *fieldEdits) announce(h *value.Hash) {
	if f.persisted {
		h.DB.Changed(h.Key, keyspace.ClassHash, "hpersist")
	}
	if f.expiring {
		h.DB.Changed(h.Key, keyspace.ClassHash, "hexpire")
	}
	if f.deleted {
		h.Changed("hdel")
	}
}

func hexpire(tx *keyspace.Tx, args [][]byte, unit cmd.TimeUnit) error {
	h, err := value.EditHash(tx, args[1])
	if err != nil {
		return err
	}
	expireAt, err := parseFieldExpireAt(tx, args[2], unit)
	if err != nil {
		return err
	}
	fields, condition, err := parseExpiringFields(args[3:])
	if err != nil {
		return err
	}
	var edits fieldEdits
	tx.Out.Array(len(fields))
	for _, field := range fields {
		switch _, old, found := h.Find(field); {
		case !found:
			tx.Out.Int(fieldMissing)
		case !condition.Allows(old, expireAt):
			tx.Out.Int(fieldRefused)
		default:
			tx.Out.Int(edits.expire(&h, field, expireAt))
		}
	}
	edits.announce(&h)
	return nil
}

func httl(tx *keyspace.Tx, args [][]byte, unit cmd.TimeUnit) error {
	h, fields, err := openFields(tx, args, value.ReadHash)
	tx.Out.Array(len(fields))
	for _, field := range fields {
		_, amount, found := h.Find(field)
		switch {
		case !found:
			tx.Out.Int(fieldMissing)
		case amount == 0:
			tx.Out.Int(fieldPersistent)
		default:
			if unit.IsRelative() {
				amount -= tx.Keyspace.Now
			}
			if unit.IsSeconds() {
				amount = (amount + 999) / 1000
			}
			tx.Out.Int64(amount)
		}
	}
	return err
}

func hpersist(tx *keyspace.Tx, args [][]byte) error {
	h, fields, err := openFields(tx, args, value.EditHash)
	var edits fieldEdits
	tx.Out.Array(len(fields))
	for _, field := range fields {
		tx.Out.Int(edits.persist(&h, field))
	}
	edits.announce(&h)
	return err
}

func hgetDel(tx *keyspace.Tx, args [][]byte) error {
	h, fields, err := openFields(tx, args, value.EditHash)
	if err := reserveFields(tx, &h, fields); err != nil {
		return err
	}
	var edits fieldEdits
	tx.Out.Array(len(fields))
	for _, field := range fields {
		tx.Out.BulkOrNull(h.Get(field))
		edits.deleted = h.Delete(field) || edits.deleted
	}
	edits.announce(&h)
	return err
}

func hgetEx(tx *keyspace.Tx, args [][]byte) error {
	h, err := value.EditHash(tx, args[1])
	if err != nil {
		return err
	}
	o, err := parseFieldOptions(tx, args[2:], false)
	if err == nil {
		err = reserveFields(tx, &h, o.fields)
	}
	var edits fieldEdits
	tx.Out.Array(len(o.fields))
	for i := 0; i < len(o.fields) && err == nil; i++ {
		value, found := h.Get(o.fields[i])
		tx.Out.BulkOrNull(value, found)
		switch {
		case found && o.timed:
			edits.expire(&h, o.fields[i], o.expireAt)
		case o.plain:
			edits.persist(&h, o.fields[i])
		}
	}
	edits.announce(&h)
	return err
}

func hsetEx(tx *keyspace.Tx, args [][]byte) error {
	o, err := parseFieldOptions(tx, args[2:], true)
	if err != nil {
		return err
	}
	h, err := value.EditHash(tx, args[1])
	if err != nil {
		return err
	}
	for i := 0; i < len(o.fields) && (o.ifMissing || o.ifPresent); i += 2 {
		if _, found := h.Get(o.fields[i]); found != o.ifPresent {
			tx.Out.Int(0)
			return nil
		}
	}
	var edits fieldEdits
	for i := 0; i < len(o.fields); i += 2 {
		h.Write(o.fields[i], o.fields[i+1], o.plain)
		if o.timed {
			edits.expire(&h, o.fields[i], o.expireAt)
		}
	}
	tx.DB.Changed(h.Key, keyspace.ClassHash, "hset")
	edits.announce(&h)
	tx.Out.Int(1)
	return nil
}

// reserveFields is for HGETDEL and HGETEX.
func reserveFields(tx *keyspace.Tx, h *value.Hash, fields [][]byte) error {
	if from := h.Elements(); from.Table == nil && tx.Out.HasRoom(len(fields)*len(from.List)) {
		return cmd.CheckReply(tx)
	}
	reply := 0
	for _, field := range fields {
		value, _ := h.Get(field)
		reply += len(value) + cmd.BytesPerText
	}
	return cmd.ReserveReply(tx, reply, 0)
}
