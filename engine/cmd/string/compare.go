package string

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"

	"github.com/zeebo/xxh3"

	"github.com/tiercel-cache/tiercel/engine/cmd"
	"github.com/tiercel-cache/tiercel/engine/ds/hashtable"
	"github.com/tiercel-cache/tiercel/engine/keyspace"
	"github.com/tiercel-cache/tiercel/engine/value"
	"github.com/tiercel-cache/tiercel/internal/resp"
)

// A comparison makes a write depend on the string that is there: IFEQ, IFNE, IFDEQ or IFDNE.
type comparison struct {
	test  comparisonTest
	value []byte
}

type comparisonTest uint8

const (
	noTest comparisonTest = iota
	ifEqual
	ifDifferent
	ifDigestEqual
	ifDigestDifferent
)

func parseComparison(word, value []byte) comparison {
	return comparison{comparisonTest(1 + cmd.IndexOfWord(word, "ifeq", "ifne", "ifdeq", "ifdne")), value}
}

func (m comparison) holdsFor(e hashtable.Entry) (bool, error) {
	wantEqual := m.test == ifEqual || m.test == ifDigestEqual
	switch {
	case !e.Exists():
		return !wantEqual, nil
	case e.Kind() != keyspace.KindString:
		return false, keyspace.ErrWrongType
	case m.test == ifEqual || m.test == ifDifferent:
		return bytes.Equal(e.Value(), m.value) == wantEqual, nil
	case len(m.value) != digestLength:
		return false, resp.Error("ERR must be exactly 16 hexadecimal characters")
	}
	digest := digestOf(e.Value())
	return bytes.EqualFold(digest[:], m.value) == wantEqual, nil
}

const digestLength = 16

func digestOf(value []byte) (text [digestLength]byte) {
	hex.Encode(text[:], binary.BigEndian.AppendUint64(make([]byte, 0, 8), xxh3.Hash(value)))
	return text
}

func digest(tx *keyspace.Tx, args [][]byte) error {
	e, err := tx.ReadAs(args[1], keyspace.KindString)
	digest := digestOf(value.Of(e))
	tx.Out.BulkOrNull(digest[:], e.Exists())
	return err
}

func delEx(tx *keyspace.Tx, args [][]byte) error {
	key := args[1]
	if len(args) == 2 {
		tx.Out.Flag(tx.DB.Drop(key))
		return nil
	}
	if len(args) != 4 {
		return resp.WrongArity(tx.Call.Spec.Name)
	}
	e, m := tx.DB.Find(key), parseComparison(args[2], args[3])
	switch {
	case !e.Exists():
		tx.Out.Int(0)
		return nil
	case e.Kind() != keyspace.KindString:
		return resp.Error("ERR Key should be of string type if conditions are specified")
	case m.test == noTest:
		return resp.Error("ERR Invalid condition. Use IFEQ, IFNE, IFDEQ, or IFDNE")
	}
	holds, err := m.holdsFor(e)
	tx.Out.Flag(holds && tx.DB.Drop(key))
	return err
}
