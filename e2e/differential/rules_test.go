package differential

import (
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/tiercel-cache/tiercel/internal/command"
)

// comparisons are the names that a template may give after "=>".
var comparisons = map[string]comparison{
	"exact": exact, "unordered": unordered, "pairs": unorderedPairs, "shape": sameShape, "kind": sameKind,
}

// looseReplies lists the commands whose replies may rightly differ. All others must be the same bytes.
var looseReplies = map[*command.Spec]comparison{
	command.Keys: unordered, command.HKeys: unordered, command.HVals: unordered, command.HGetAll: unorderedPairs,
	command.SMembers: unordered, command.SInter: unordered, command.SUnion: unordered, command.SDiff: unordered,

	command.RandomKey: sameShape, command.HRandField: sameShape, command.SRandMember: sameShape,
	command.ZRandMember: sameShape, command.SPop: sameShape,

	command.TTL: near(second), command.PTTL: near(millisecond),
	command.HTTL: near(second), command.HPTTL: near(millisecond),
	command.ExpireTime: nearUnlessGiven(second), command.PExpireTime: nearUnlessGiven(millisecond),
	command.HExpireTime: nearUnlessGiven(second), command.HPExpireTime: nearUnlessGiven(millisecond),

	command.XPending: withTimes, command.XInfoStream: withTimes, command.XInfoConsumers: withTimes,

	command.Scan: scanned(1), command.SScan: scanned(1), command.HScan: scanned(2), command.ZScan: scanned(2),
}

// cursors gives the index of each scan's cursor. Servers page differently, so a
// scan is followed to its end.
var cursors = map[*command.Spec]int{command.Scan: 1, command.SScan: 2, command.HScan: 2, command.ZScan: 2}

// unit is a unit of time, as how many of it make a second.
type unit int64

const (
	second      unit = 1
	millisecond unit = 1000
)

// lifetimes gives the unit of each command that takes a lifetime right after its key.
var lifetimes = map[*command.Spec]unit{
	command.Expire: second, command.PExpire: millisecond, command.SetEx: second, command.PSetEx: millisecond,
	command.HExpire: second, command.HPExpire: millisecond, command.Restore: millisecond,
}

func (r request) comparison() comparison {
	switch s := r.spec(); {
	case r.compare != nil:
		return r.compare
	case s == command.HScan && slices.ContainsFunc(r.args[min(3, len(r.args)):], isWord("NOVALUES")):
		return scanned(1)
	case looseReplies[s] != nil:
		return looseReplies[s]
	}
	return exact
}

func isWord(word string) func(string) bool {
	return func(arg string) bool { return strings.EqualFold(arg, word) }
}

// predictable reports whether a damaged request still has one right outcome.
func predictable(r request) bool {
	s := r.spec()
	if i, scans := cursors[s]; scans && i < len(r.args) && r.args[i] != "0" && r.args[i] != "x" {
		return false
	}
	if s == command.BitField && slices.Contains(r.args, "-9223372036854775808") {
		return false // Redis's own arithmetic overflows, and saturates at the wrong end
	}
	for i := 2; i < len(r.args); i++ {
		var u unit
		switch {
		case i == 2:
			u = lifetimes[s]
		case strings.EqualFold(r.args[i-1], "EX"):
			u = second
		case strings.EqualFold(r.args[i-1], "PX"):
			u = millisecond
		}
		if u != 0 && !safeLifetime(r.args[i], u) {
			return false
		}
	}
	return true
}

// safeLifetime accepts what $seconds and $millis could give, and what is no lifetime at all.
func safeLifetime(arg string, u unit) bool {
	n, err := strconv.ParseInt(arg, 10, 64)
	return err != nil || n <= 0 || n == math.MaxInt64 || (n/int64(u) >= 100_000 && n/int64(u) <= 9_000_000)
}

// version is a Redis version, most significant number first.
type version []int

func parseVersion(text string) version {
	var v version
	for part := range strings.SplitSeq(text, ".") {
		n, _ := strconv.Atoi(part) // what is no number counts as 0
		v = append(v, n)
	}
	return v
}

func (v version) before(other string) bool { return slices.Compare(v, parseVersion(other)) < 0 }

// judgesErrors reports whether the server refuses bad requests as the Redis that
// Tiercel follows does. Older ones get no damaged requests, and only the codes of
// their errors count.
func (v version) judgesErrors() bool { return !v.before("8.4") }
