package string

import (
	"github.com/tiercel-cache/tiercel/engine/cmd"
	"github.com/tiercel-cache/tiercel/engine/ds/hashtable"
	"github.com/tiercel-cache/tiercel/engine/keyspace"
	"github.com/tiercel-cache/tiercel/internal/resp"
)

// setString replaces whatever a key holds, and announces it.
func setString(db *keyspace.DB, key []byte, old hashtable.Entry, value []byte, expireAt int64) {
	db.PutValue(key, old, hashtable.Shape{Kind: keyspace.KindString, ExpireAt: expireAt}, value)
	db.Changed(key, keyspace.ClassString, "set")
}

// setExpiring is setString with an expiry time that the command gave, which may have passed.
func setExpiring(db *keyspace.DB, key []byte, old hashtable.Entry, value []byte, expireAt int64) {
	if expireAt > db.Keyspace.Now {
		setString(db, key, old, value, expireAt)
		db.Changed(key, keyspace.ClassGeneric, "expire")
	} else {
		db.Delete(key, old)
	}
}

type setOptions struct {
	ifMissing, ifPresent, get bool
	comparison                comparison
	expiry                    cmd.ExpiryOption
}

func parseSetOptions(words [][]byte) (o setOptions, err error) {
	for len(words) > 0 {
		used := o.expiry.Parse(words, "keepttl")
		switch word := words[0]; {
		case used > 0:
		case resp.Is(word, "nx") && !o.ifPresent:
			o.ifMissing = true
		case resp.Is(word, "xx") && !o.ifMissing:
			o.ifPresent = true
		case resp.Is(word, "get"):
			o.get = true
		case len(words) < 2 || o.ifMissing || o.ifPresent:
			return o, resp.ErrSyntax
		default:
			m := parseComparison(word, words[1])
			if m.test == noTest || o.comparison.test != noTest && m.test != o.comparison.test {
				return o, resp.ErrSyntax
			}
			o.comparison, used = m, 2
		}
		words = words[max(used, 1):]
	}
	return o, nil
}

func set(tx *keyspace.Tx, args [][]byte) error {
	key, value := args[1], args[2]
	if len(args) == 3 {
		setString(tx.DB, key, tx.DB.Edit(key), value, 0)
		tx.Out.OK()
		return nil
	}
	o, err := parseSetOptions(args[3:])
	if err != nil {
		return err
	}
	expireAt, err := cmd.ExpireAtFrom(tx, o.expiry)
	if err != nil {
		return err
	}
	if o.get {
		if err := getOld(tx, args); err != nil {
			return err
		}
	}
	old := tx.DB.Edit(key)
	refused := o.ifMissing && old.Exists() || o.ifPresent && !old.Exists()
	if !refused && o.comparison.test != noTest {
		holds, err := o.comparison.holdsFor(old)
		if err != nil {
			return err
		}
		refused = !holds
	}
	switch {
	case refused:
	case o.expiry.Plain:
		setString(tx.DB, key, old, value, keptExpireAt(old))
	case expireAt != 0:
		setExpiring(tx.DB, key, old, value, expireAt)
	default:
		setString(tx.DB, key, old, value, 0)
	}
	if !o.get && refused {
		tx.Out.Null()
	} else if !o.get {
		tx.Out.OK()
	}
	return nil
}

func setNX(tx *keyspace.Tx, args [][]byte) error {
	old := tx.DB.Edit(args[1])
	if !old.Exists() {
		setString(tx.DB, args[1], old, args[2], 0)
	}
	tx.Out.Flag(!old.Exists())
	return nil
}

func setEx(tx *keyspace.Tx, args [][]byte, unit cmd.TimeUnit) error {
	expireAt, err := cmd.ExpireAtFrom(tx, cmd.ExpiryOption{Unit: unit, Amount: args[2]})
	if err != nil {
		return err
	}
	setExpiring(tx.DB, args[1], tx.DB.Edit(args[1]), args[3], expireAt)
	tx.Out.OK()
	return nil
}

// getOld answers with the value that a write is about to replace.
func getOld(tx *keyspace.Tx, args [][]byte) error {
	if err := get(tx, args); err != nil {
		return err
	}
	return cmd.CheckReply(tx)
}

func getSet(tx *keyspace.Tx, args [][]byte) error {
	if err := getOld(tx, args); err != nil {
		return err
	}
	setString(tx.DB, args[1], tx.DB.Edit(args[1]), args[2], 0)
	return nil
}

func getEx(tx *keyspace.Tx, args [][]byte) error {
	key := args[1]
	var expiry cmd.ExpiryOption
	for words := args[2:]; len(words) > 0; {
		used := expiry.Parse(words, "persist")
		if used == 0 {
			return resp.ErrSyntax
		}
		words = words[used:]
	}
	e, err := tx.ReadAs(key, keyspace.KindString)
	replyString(tx, e)
	if !e.Exists() {
		return err
	}
	expireAt, err := cmd.ExpireAtFrom(tx, expiry)
	if err != nil || len(args) == 2 {
		return err
	}
	if err := cmd.CheckReply(tx); err != nil {
		return err
	}
	e = tx.DB.Edit(key)
	if e.Exists() && expiry.Plain {
		tx.DB.Persist(key, e)
	} else if e.Exists() {
		tx.DB.ExpireKey(key, e, expireAt)
	}
	return nil
}

func mset(tx *keyspace.Tx, args [][]byte) error {
	if len(args)%2 == 0 {
		return resp.WrongArity(tx.Call.Spec.Name)
	}
	setPairs(tx, args[1:])
	tx.Out.OK()
	return nil
}

func msetNX(tx *keyspace.Tx, args [][]byte) error {
	if len(args)%2 == 0 {
		return resp.WrongArity(tx.Call.Spec.Name)
	}
	for i := 1; i < len(args); i += 2 {
		if tx.DB.Find(args[i]).Exists() {
			tx.Out.Int(0)
			return nil
		}
	}
	setPairs(tx, args[1:])
	tx.Out.Int(1)
	return nil
}

func setPairs(tx *keyspace.Tx, pairs [][]byte) {
	tx.PrefetchKeys(pairs, 2)
	for i := 0; i < len(pairs); i += 2 {
		setString(tx.DB, pairs[i], tx.DB.Edit(pairs[i]), pairs[i+1], 0)
	}
}

// keptExpireAt is the expiry time that a key keeps when only its value changes.
func keptExpireAt(old hashtable.Entry) int64 {
	if !old.Exists() {
		return 0
	}
	return old.ExpireAt()
}
