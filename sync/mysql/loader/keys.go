package loader

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"slices"
	"strings"

	"github.com/cespare/xxhash/v2"

	"github.com/tiercel-cache/tiercel/internal/unsafex"
	"github.com/tiercel-cache/tiercel/policy"
	"github.com/tiercel-cache/tiercel/sync/mysql/schema"
	"github.com/tiercel-cache/tiercel/sync/source"
)

// maxSplits is the most ways to split one key that are tried in the database.
const maxSplits = 16

// A keyReader finds the placeholders' values in a policy's keys, and hashes them.
type keyReader struct {
	pattern *policy.Pattern
	seed    uint64
	// These have one for each placeholder.
	keys      []*schema.Column // nil if no table gives its type
	spellings []policy.Spelling
	folds     []*fold // nil if only equal canonical forms are equal
	// respells says that a key may hold a value in another form than the canonical one.
	respells bool
	zone     *schema.Zone // of a DATETIME
}

func newKeyReader(of *policy.Policy) keyReader {
	n := len(of.Pattern.Names())
	return keyReader{
		pattern: &of.Pattern, seed: xxhash.Sum64String(of.Name()+of.ShardName()) + uint64(of.Fingerprint()),
		keys: make([]*schema.Column, n), spellings: make([]policy.Spelling, n), folds: make([]*fold, n),
	}
}

// punctuation holds the marks that every value of a kind contains.
var punctuation = map[schema.Kind]string{schema.Date: "-", schema.DateTime: "- :", schema.Timestamp: "- :", schema.Time: ":", schema.UUID: "-"}

// checkEnds refuses a pattern in which a value's own punctuation would look like its end.
func (p *plan) checkEnds(context.Context) error {
	for i, column := range p.keys {
		if end := p.policy.Pattern.After(i); column != nil && len(end) == 1 && strings.Contains(punctuation[column.Kind], end) {
			clear(p.keys) // so that the keys which were meant get this error
			return source.Misfit("<%s> ends at %q, which every %s contains; put it last in the key, or follow it with other text",
				p.policy.Pattern.Names()[i], end, column.Type)
		}
	}
	return nil
}

// checkLookalikes refuses a policy whose keys cannot be told from an earlier one's.
func (l *Loader) checkLookalikes(ctx context.Context, of *policy.Policy, own []policy.Spelling, known Definitions) error {
	for _, earlier := range of.Lookalikes() {
		spellings := make([]policy.Spelling, len(own))
		if earlier.Follows() {
			other, err := l.planAlone(ctx, earlier, known)
			if source.IsMisfit(err) {
				continue
			}
			if err != nil {
				return err
			}
			spellings = other.Spellings
		}
		if policy.SpelledAlike(spellings, own) {
			return source.Misfit("policy %q: its keys look the same as those of %q, which would take them; give one of the patterns other text", of.Name(), earlier.Name())
		}
	}
	return nil
}

func (p *plan) foldKeys(ctx context.Context) (err error) {
	p.zone = p.settings.zone
	for i, column := range p.keys {
		if column == nil {
			continue
		}
		p.Signature += column.Type + " " + column.Collation + ";"
		p.respells = p.respells || column.HasOtherSpellings()
		if column.IsFromUUID() {
			p.Printed = p.printUUIDs
		}
		if column.Kind == schema.Text && !column.Exact() {
			p.folds[i], err = p.loader.fold(ctx, column)
			if err != nil {
				return err
			}
		}
	}
	if p.Grouped = p.Grouped || p.hasFolds(); p.respells && !p.Grouped {
		p.Grouped, p.IsNamed = true, p.isCanonical
	}
	return nil
}

// printUUIDs is a source.Plan's Printed. No client knows the bytes that UUID_TO_BIN makes of its keys.
func (p *plan) printUUIDs(values [][]byte) [][]byte {
	printed := slices.Clone(values)
	for i, column := range p.keys {
		if column != nil && column.IsFromUUID() {
			printed[i] = column.UUIDText(values[i])
		}
	}
	return printed
}

// isCanonical reports whether a key has its values' canonical forms, however it is split.
func (k *keyReader) isCanonical(key []byte) bool {
	var buffer [4][]byte
	for splits := k.pattern.Splits(key, k.spellings); splits.Next(); {
		if k.canonicalize(splits.Values(buffer[:0])) {
			return false
		}
	}
	return true
}

func (k *keyReader) hasFolds() bool {
	return slices.ContainsFunc(k.folds, func(f *fold) bool { return f != nil })
}

func (k *keyReader) RowHash(values [][]byte) uint64 { return k.GroupHash(values, policy.Everything) }

func (k *keyReader) KeyRowHash(key []byte) uint64 { return k.KeyGroupHash(key, policy.Everything) }

func (k *keyReader) GroupHash(values [][]byte, of policy.Subset) uint64 {
	// All the rows that make one key get the hash of the first way to split it.
	if k.isAll(of) && k.pattern.HoldsSeparator(values) {
		if splits := k.pattern.Splits(k.pattern.AppendKey(nil, values), k.spellings); splits.Next() {
			values = splits.Values(nil)
			k.canonicalize(values)
		}
	}
	var buffer [128]byte
	sum := k.seed
	for i, value := range values {
		sum *= 0x9e3779b97f4a7c15
		if !of.Has(i) {
			continue
		}
		if f := k.folds[i]; f != nil {
			var ok bool
			value, ok = f.append(buffer[:0], value)
			if !ok {
				return 0
			}
		}
		sum += xxhash.Sum64(value)
	}
	return max(sum, 1)
}

func (k *keyReader) isAll(of policy.Subset) bool { return k.pattern.All()&^of == 0 }

// KeyGroupHash is 0 if the ways to split the key lead to different hashes.
func (k *keyReader) KeyGroupHash(key []byte, of policy.Subset) (hash uint64) {
	var buffer [4][]byte
	splits := k.pattern.Splits(key, k.spellings)
	for ways := 1; splits.Next(); ways++ {
		values := splits.Values(buffer[:0])
		k.canonicalize(values)
		own := k.GroupHash(values, of)
		if own == 0 || ways > 1 && own != hash || ways > maxSplits {
			return 0
		}
		hash = own
	}
	if hash == 0 { // a row may hold what no key may, such as a zero date
		if values, ok := k.pattern.Split(buffer[:0], key); ok {
			hash = k.GroupHash(values, of)
		}
	}
	if splits.GaveUp() {
		return 0
	}
	return hash
}

// canonicalize replaces each value that is in another spelling, and reports whether there was one.
func (k *keyReader) canonicalize(values [][]byte) (respelled bool) {
	for i := 0; k.respells && i < len(values); i++ {
		if column := k.keys[i]; column != nil {
			text, _ := column.Canonical(nil, values[i], k.zone)
			values[i], respelled = text, respelled || !bytes.Equal(text, values[i])
		}
	}
	return respelled
}

// A reading is one way to split a key.
type reading struct {
	values [][]byte // canonical
	id     string   // equal for equal values
	// isOnly says that a change to its rows names the key, and that no other change concerns the key.
	isOnly bool
}

// appendReadings appends at least one, or else returns why the key has none.
func (k *keyReader) appendReadings(readings []reading, key string) ([]reading, error) {
	start, splits := len(readings), k.pattern.Splits(unsafex.Bytes(key), k.spellings)
	for len(readings)-start <= maxSplits && splits.Next() {
		values := splits.Values(make([][]byte, 0, len(k.keys)))
		respelled := k.canonicalize(values)
		readings = append(readings, reading{values, unsafex.String(appendID(make([]byte, 0, len(key)), values)), !respelled})
	}
	switch ways := len(readings) - start; {
	case ways > maxSplits || splits.GaveUp():
		return readings[:start], source.DataError(fmt.Sprintf("the key has too many separators to try each way to split it; the limit is %d ways", maxSplits))
	case ways == 0:
		return readings, source.DataError("the key does not fit the type of its column")
	case ways > 1:
		for i := range readings[start:] {
			readings[start+i].isOnly = false
		}
	}
	return readings, nil
}

func appendID(dst []byte, values [][]byte) []byte {
	for _, value := range values {
		dst = append(binary.AppendUvarint(dst, uint64(len(value))), value...)
	}
	return dst
}

// choose returns the result of the one reading of a key that has rows.
func choose(readings []reading, results []source.Result) source.Result {
	chosen := 0
	for i, r := range results {
		switch best := &results[chosen]; {
		case r.Err != nil:
			return r
		case r.Rows == 0 || i == 0:
		case best.Rows == 0:
			chosen = i
		case !best.Value.Equal(r.Value):
			return source.Result{Err: source.DataError(fmt.Sprintf("the key matches rows both as %.64q and as %.64q; use a separator that the values do not contain",
				readings[chosen].values, readings[i].values))}
		}
	}
	results[chosen].Alone = results[chosen].Alone && readings[chosen].isOnly
	if len(results) > 1 {
		results[chosen].Parents, results[chosen].Span = nil, nil // the other readings' count too
	}
	return results[chosen]
}
