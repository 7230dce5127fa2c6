package stream

import (
	"bytes"
	"math"
	"strconv"

	"github.com/tiercel-cache/tiercel/engine/cmd"
	"github.com/tiercel-cache/tiercel/engine/ds/stream"
	"github.com/tiercel-cache/tiercel/engine/keyspace"
	"github.com/tiercel-cache/tiercel/internal/resp"
)

const (
	errInvalidID resp.Error = "ERR Invalid stream ID specified as stream command argument"
	// A longer argument is no ID, however many of its digits are leading zeros.
	longestID = 127
)

// isSign reports whether an argument is one of the signs that stand in for an ID, such as $.
func isSign(arg []byte, sign byte) bool {
	return len(arg) > 0 && arg[0] == sign && (len(arg) == 1 || arg[1] == 0)
}

// parseID reads "millis-seq", or "millis" for its first ID.
func parseID(arg []byte) (stream.ID, error) { return parseIDOr(arg, 0) }

func parseIDOr(arg []byte, missingSeq uint64) (id stream.ID, err error) {
	millis, seq, hasSeq := bytes.Cut(resp.BeforeNUL(arg), []byte("-"))
	id.Seq = missingSeq
	id.Millis, err = parseIDPart(millis)
	if err == nil && hasSeq {
		id.Seq, err = parseIDPart(seq)
	}
	if err != nil || len(arg) > longestID {
		return id, errInvalidID
	}
	return id, nil
}

func parseIDPart(text []byte) (uint64, error) {
	text = bytes.TrimPrefix(cmd.TrimSpaceLeft(text), []byte("+"))
	if n, ok := resp.ParseInt(text); ok && n >= 0 {
		return uint64(n), nil
	}
	return strconv.ParseUint(string(text[:min(len(text), longestID)]), 10, 64)
}

// appendIDs reads IDs up to the first argument that is none.
func appendIDs(ids []stream.ID, args [][]byte) ([]stream.ID, error) {
	for _, arg := range args {
		id, err := parseID(arg)
		if err != nil {
			return ids, err
		}
		ids = append(ids, id)
	}
	return ids, nil
}

// parseBound also reads - and +, the least and the greatest ID.
func parseBound(arg []byte, missingSeq uint64) (stream.ID, error) {
	switch {
	case isSign(arg, '-'):
		return stream.ID{}, nil
	case isSign(arg, '+'):
		return stream.MaxID, nil
	}
	return parseIDOr(arg, missingSeq)
}

func parseStart(arg []byte) (stream.ID, error) {
	return parseEnd(arg, 0, stream.ID.Next, "ERR invalid start ID for the interval")
}

func parseRange(start, end []byte) (from, to stream.ID, err error) {
	from, err = parseStart(start)
	if err == nil {
		to, err = parseEnd(end, math.MaxUint64, stream.ID.Previous, "ERR invalid end ID for the interval")
	}
	return from, to, err
}

// parseEnd reads either end of a range, which "(" moves one step inward.
func parseEnd(arg []byte, missingSeq uint64, inward func(stream.ID) (stream.ID, bool), noRoom resp.Error) (stream.ID, error) {
	if len(arg) < 2 || arg[0] != '(' {
		return parseBound(arg, missingSeq)
	}
	id, err := parseIDOr(arg[1:], missingSeq)
	id, ok := inward(id)
	if err == nil && !ok {
		err = noRoom
	}
	return id, err
}

// An idRequest is XADD's ID: "*", "millis-*" or a whole one.
type idRequest struct {
	id                  stream.ID
	autoMillis, autoSeq bool
}

func parseIDRequest(arg []byte) (r idRequest, err error) {
	if isSign(arg, '*') {
		return idRequest{autoMillis: true, autoSeq: true}, nil
	}
	if millis, found := bytes.CutSuffix(resp.BeforeNUL(arg), []byte("-*")); found && bytes.IndexByte(millis, '-') < 0 {
		arg, r.autoSeq = millis, true
	}
	r.id, err = parseID(arg)
	return r, err
}

// after returns the ID of an entry that follows last. It is where XADD depends on the time.
func (r idRequest) after(last stream.ID, now int64) (stream.ID, error) {
	id := r.id
	if r.autoMillis {
		id.Millis = uint64(now)
	}
	switch next, ok := last.Next(); {
	case !ok:
		return id, resp.Error("ERR The stream has exhausted the last possible ID, unable to add more items")
	case last.Before(id):
		return id, nil
	case r.autoMillis || r.autoSeq && id.Millis == next.Millis:
		return next, nil
	}
	return id, resp.Error("ERR The ID specified in XADD is equal or smaller than the target stream top item")
}

func writeID(tx *keyspace.Tx, id stream.ID) {
	var scratch [48]byte
	tx.Out.Bulk(id.Append(scratch[:0]))
}
