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
	errStreamID resp.Error = "ERR Invalid stream ID specified as stream command argument"
	// A longer argument is no ID, however many of its digits are leading zeros.
	longestStreamID = 127
)

// isStreamSign reports whether an argument is one of the signs that stand in for an ID, such as $.
func isStreamSign(arg []byte, sign byte) bool {
	return len(arg) > 0 && arg[0] == sign && (len(arg) == 1 || arg[1] == 0)
}

// parseStreamID reads "millis-seq", or "millis" for its first ID.
func parseStreamID(arg []byte) (stream.ID, error) { return parseStreamIDOr(arg, 0) }

func parseStreamIDOr(arg []byte, missingSeq uint64) (id stream.ID, err error) {
	millis, seq, hasSeq := bytes.Cut(resp.BeforeNUL(arg), []byte("-"))
	id.Seq = missingSeq
	id.Millis, err = parseStreamIDPart(millis)
	if err == nil && hasSeq {
		id.Seq, err = parseStreamIDPart(seq)
	}
	if err != nil || len(arg) > longestStreamID {
		return id, errStreamID
	}
	return id, nil
}

func parseStreamIDPart(text []byte) (uint64, error) {
	text = bytes.TrimPrefix(cmd.TrimSpaceLeft(text), []byte("+"))
	if n, ok := resp.ParseInt(text); ok && n >= 0 {
		return uint64(n), nil
	}
	return strconv.ParseUint(string(text[:min(len(text), longestStreamID)]), 10, 64)
}

// appendStreamIDs reads IDs up to the first argument that is none.
func appendStreamIDs(ids []stream.ID, args [][]byte) ([]stream.ID, error) {
	for _, arg := range args {
		id, err := parseStreamID(arg)
		if err != nil {
			return ids, err
		}
		ids = append(ids, id)
	}
	return ids, nil
}

// parseStreamBound also reads - and +, the least and the greatest ID.
func parseStreamBound(arg []byte, missingSeq uint64) (stream.ID, error) {
	switch {
	case isStreamSign(arg, '-'):
		return stream.ID{}, nil
	case isStreamSign(arg, '+'):
		return stream.MaxID, nil
	}
	return parseStreamIDOr(arg, missingSeq)
}

func parseStreamStart(arg []byte) (stream.ID, error) {
	return parseStreamEnd(arg, 0, stream.ID.Next, "ERR invalid start ID for the interval")
}

func parseStreamRange(start, end []byte) (from, to stream.ID, err error) {
	from, err = parseStreamStart(start)
	if err == nil {
		to, err = parseStreamEnd(end, math.MaxUint64, stream.ID.Previous, "ERR invalid end ID for the interval")
	}
	return from, to, err
}

// parseStreamEnd reads either end of a range, which "(" moves one step inward.
func parseStreamEnd(arg []byte, missingSeq uint64, inward func(stream.ID) (stream.ID, bool), noRoom resp.Error) (stream.ID, error) {
	if len(arg) < 2 || arg[0] != '(' {
		return parseStreamBound(arg, missingSeq)
	}
	id, err := parseStreamIDOr(arg[1:], missingSeq)
	id, ok := inward(id)
	if err == nil && !ok {
		err = noRoom
	}
	return id, err
}

// A streamIDRequest is XADD's ID: "*", "millis-*" or a whole one.
type streamIDRequest struct {
	id                  stream.ID
	autoMillis, autoSeq bool
}

func parseStreamIDRequest(arg []byte) (r streamIDRequest, err error) {
	if isStreamSign(arg, '*') {
		return streamIDRequest{autoMillis: true, autoSeq: true}, nil
	}
	if millis, found := bytes.CutSuffix(resp.BeforeNUL(arg), []byte("-*")); found && bytes.IndexByte(millis, '-') < 0 {
		arg, r.autoSeq = millis, true
	}
	r.id, err = parseStreamID(arg)
	return r, err
}

// after returns the ID of an entry that follows last. It is where XADD depends on the time.
func (r streamIDRequest) after(last stream.ID, now int64) (stream.ID, error) {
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

func writeStreamID(tx *keyspace.Tx, id stream.ID) {
	var scratch [48]byte
	tx.Out.Bulk(id.Append(scratch[:0]))
}
