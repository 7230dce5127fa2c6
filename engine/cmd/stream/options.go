package stream

import (
	"math"
	"strconv"

	"github.com/tiercel-cache/tiercel/engine/cmd"
	"github.com/tiercel-cache/tiercel/engine/ds/stream"
	"github.com/tiercel-cache/tiercel/engine/keyspace"
	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/resp"
	"github.com/tiercel-cache/tiercel/internal/unsafex"
)

// streamOptions is what XADD and XTRIM take after the key.
type streamOptions struct {
	trimming       stream.Trimming
	trims, limited bool
	mustExist      bool
	id             idRequest
	fields         [][]byte
}

func (o *streamOptions) parse(words [][]byte, adding bool, limits stream.Limits) (err error) {
	for len(words) > 0 && err == nil {
		switch word, more := words[0], len(words) > 1; {
		case more && resp.Is(word, "maxlen"):
			words, err = o.parseThreshold(words[1:], true)
		case more && resp.Is(word, "minid"):
			words, err = o.parseThreshold(words[1:], false)
		case more && resp.Is(word, "limit"):
			o.trimming.Limit, err = parseSize(words[1], "ERR The LIMIT argument must be >= 0.")
			o.limited, words = true, words[2:]
		case !adding:
			err = resp.ErrSyntax
		case resp.Is(word, "nomkstream"):
			o.mustExist, words = true, words[1:]
		default:
			o.id, err = parseIDRequest(word)
			o.fields, words = words[1:], nil
		}
	}
	switch {
	case err != nil:
	case o.trimming.Limit > 0 && !o.trims:
		err = resp.Error("ERR syntax error, LIMIT cannot be used without specifying a trimming strategy")
	case !adding && !o.trims:
		err = resp.Error("ERR syntax error, XTRIM must be called with a trimming strategy")
	case o.limited && !o.trimming.Approximate:
		err = resp.Error("ERR syntax error, LIMIT cannot be used without the special ~ option")
	case !o.limited && o.trimming.Approximate:
		o.trimming.Limit = 100 * int(min(limits.Entries, 10_000))
		if limits.Entries == 0 {
			o.trimming.Limit = 10_000
		}
	}
	return err
}

func (o *streamOptions) parseThreshold(words [][]byte, byLength bool) (rest [][]byte, err error) {
	if o.trims {
		return nil, resp.Error("ERR syntax error, MAXLEN and MINID options at the same time are not compatible")
	}
	o.trims = true
	if approximate := isSign(words[0], '~'); len(words) > 1 && (approximate || isSign(words[0], '=')) {
		o.trimming.Approximate, words = approximate, words[1:]
	}
	if byLength {
		o.trimming.MaxLen, err = parseSize(words[0], "ERR The MAXLEN argument must be >= 0.")
	} else {
		o.trimming.MaxLen = math.MaxInt
		o.trimming.MinID, err = parseID(words[0])
	}
	return words[1:], err
}

func parseSize(arg []byte, negative resp.Error) (int, error) {
	n, err := cmd.ParseInt(arg)
	if n < 0 {
		return 0, negative
	}
	return int(n), err
}

// rewriteTrim logs an approximate trim, which depends on where blocks end, as the length that it left.
func rewriteTrim(tx *keyspace.Tx, dst [][]byte) [][]byte {
	var o streamOptions
	args, adding := tx.Call.Args, tx.Call.Spec == command.XAdd
	if o.parse(args[2:], adding, streamLimits(tx.Keyspace)) != nil || !o.trimming.Approximate {
		return nil
	}
	s := streamIn(tx, tx.DB.Keys.Find(args[1]))
	if s == nil {
		return nil
	}
	dst = append(dst, args[0], args[1], unsafex.Bytes("MAXLEN"), strconv.AppendInt(nil, int64(s.Len()), 10))
	if adding {
		dst = append(dst, args[len(args)-len(o.fields)-1:]...)
	}
	return dst
}
