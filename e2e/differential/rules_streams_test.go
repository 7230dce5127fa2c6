package differential

import (
	"slices"
	"strings"
)

// withTimes compares replies in which an integer may be a time or an idle time: the one that
// follows a name that says so, and the one before the delivery count of a pending entry.
func withTimes(want, got reply) bool {
	if want.children == nil {
		return exact(want, got)
	}
	wanted, given := withoutNewerFacts(want.children), withoutNewerFacts(got.children)
	if !sameKind(want, got) || got.isNull() || len(wanted) != len(given) {
		return false
	}
	for i, child := range wanted {
		name, compare := wanted[max(i-1, 0)].text, withTimes
		switch {
		case child.raw[0] != ':':
		case name == "radix-tree-nodes":
			compare = sameKind
		case name == "idle" || name == "inactive" || strings.HasSuffix(name, "-time"),
			i == len(wanted)-2 && wanted[i+1].raw[0] == ':':
			compare = nearMillis
		}
		if !compare(child, given[i]) {
			return false
		}
	}
	return true
}

// nearMillis is near for times that may be 0.
func nearMillis(want, got reply) bool {
	for _, r := range []*reply{&want, &got} {
		if r.text == "0" {
			r.text = "1"
		}
	}
	return near(millisecond)(want, got)
}

// withoutNewerFacts drops the fields that XINFO gained after Redis 7.4, for features that Tiercel lacks.
func withoutNewerFacts(pairs []reply) (kept []reply) {
	for pair := range slices.Chunk(pairs, 2) {
		prefix, _, _ := strings.Cut(pair[0].text, "-")
		if !slices.Contains([]string{"idmp", "pids", "iids", "nacked"}, prefix) {
			kept = append(kept, pair...)
		}
	}
	return kept
}
