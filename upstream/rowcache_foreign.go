package upstream

import (
	"context"
	"regexp"
	"slices"
	"time"

	"github.com/tiercel-cache/tiercel/internal/syncx"
	"github.com/tiercel-cache/tiercel/internal/unsafex"
	"github.com/tiercel-cache/tiercel/upstream/topology"
)

// A value that no record describes is foreign: the application's, or another policy's. It is never
// changed. The row's copy is then kept in the record, and a transaction sets the value aside while it runs.

// expirySlack is how many milliseconds apart a value and its record may expire, as moving a slot shifts each.
const expirySlack = "1000"

// ownership tells the two apart. A record describes a value that expires with it, and that has
// the digest which a loaded copy's record ends in. Earlier versions wrote no digest.
const ownership = `local function digest(key)
  local kind, sum = redis.call('TYPE', key).ok, 0
  local parts = kind == 'hash' and redis.call('HGETALL', key) or kind == 'string' and {'', redis.call('GET', key)} or {}
  for i = 1, #parts, 2 do
    sum = (sum + tonumber(redis.sha1hex(#parts[i] .. ':' .. parts[i] .. parts[i + 1]):sub(1, 12), 16)) % 2^48
  end
  return string.format('%.0f', sum)
end
local function read(record) return redis.call('GETRANGE', record, 0, 99), redis.call('PTTL', record) end
local function describes(key, head, life)
  local left = redis.call('PTTL', key)
  if head == '' or left == -2 or (left < 0) ~= (life < 0) or math.abs(left - life) > ` + expirySlack + ` then return false end
  return #head < 65 or head:sub(49, 49) == 'k' and (#head == 65 or head:sub(66) == digest(key))
end
local function free(key, record) return redis.call('EXISTS', key) == 0 or describes(key, read(record)) end
local function discard(key, record)
  if describes(key, read(record)) then redis.call('UNLINK', key) end
  return redis.call('DEL', record)
end
`

// isForeign gets a key, and every record that it may have.
const isForeign = ownership + `for i = 2, #KEYS do
  if free(KEYS[1], KEYS[i]) then return 0 end
end
return redis.call('EXISTS', KEYS[1])`

// recordPrefix matches what the names of one policy's records begin with, in any fleet.
var recordPrefix = regexp.MustCompile(`^tiercel:[0-9A-Za-z]+:c[0-9a-f]{8}`)

// WalkForeign implements cache.RowCache, and needs no CopyOptions. It passes over the copies of every fleet and policy.
func (s *Store) WalkForeign(ctx context.Context, db int, wanted func(key []byte) bool, visit func(key []byte)) error {
	// Keys are classified in large batches, so that the scan has probably seen their records' prefixes too.
	const mostWaiting = 2000
	var prefixes, waiting []string
	classify := func() error {
		pl := s.internalPipeline()
		for _, key := range waiting {
			slot := topology.Slot(unsafex.Bytes(key))
			names := words{key}
			for _, prefix := range prefixes {
				names = append(names, string(topology.AppendSlotTag([]byte(prefix), slot))+key)
			}
			pl.addRequest(db, slot, evalOn(isForeign, names...)...)
		}
		pl.run()
		for i, key := range waiting {
			if pl.ops[i].reply.HasPrefix(":1") {
				visit(unsafex.Bytes(key))
			}
		}
		waiting = waiting[:0]
		return pl.firstFailure()
	}
	began := time.Now()
	err := s.scan(ctx, db, "*", func(names []Reply) (err error) {
		for _, name := range names {
			switch prefix := recordPrefix.Find(name.Bytes()); {
			case prefix == nil && wanted(name.Bytes()):
				waiting = append(waiting, name.Text())
			case prefix != nil && !slices.Contains(prefixes, unsafex.String(prefix)):
				prefixes = append(prefixes, string(prefix))
			}
		}
		if len(waiting) >= mostWaiting {
			err = classify()
		}
		syncx.Sleep(ctx, time.Since(began)) // the upstream has other clients
		began = time.Now()
		return err
	})
	if failure := classify(); failure != nil {
		return failure
	}
	return err
}
