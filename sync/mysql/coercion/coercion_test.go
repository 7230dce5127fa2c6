package coercion

import (
	"strings"
	"testing"
)

func TestAccepts(t *testing.T) {
	for _, c := range []struct {
		target         Target
		takes, refuses string
	}{
		{Target{}, "|1:coupon", ""},
		{Target{Kind: Integer}, "1|-1|007|1.0| 1 ", "|1.4|1:coupon|1e|a"},
		{Target{Kind: Number}, "1|+1.5|.5|1e-3|9007199254740993", "|.|1e|1-2|0x1|1 2|true"},
		{Target{Number, []string{"all"}}, "1|all|ALL", "all:1|1:all"},
		{Target{Kind: Time}, "2024-01-05|2024/1/5|20240105|20240105T100000|20240105T100000Z|2024-01|2024-01-05T10:00:00.5Z|2024-01-05 10:00:00 +0000 UTC|-10:30",
			"|today|2024-01-05:x|2024-01-05:1|2024-01-05 x|10:30:x"},
	} {
		for text := range strings.SplitSeq(c.takes, "|") {
			if !c.target.Accepts([]byte(text)) {
				t.Errorf("%v refuses %q", c.target, text)
			}
			if c.target.Kind != None && strings.ContainsFunc(text, func(r rune) bool { return !c.target.MayContain(byte(r)) }) {
				t.Errorf("%v takes %q, but not each of its bytes", c.target, text)
			}
		}
		for text := range strings.SplitSeq(c.refuses, "|") {
			if c.refuses != "" && c.target.Accepts([]byte(text)) {
				t.Errorf("%v takes %q", c.target, text)
			}
		}
	}
}

func TestEither(t *testing.T) {
	for _, c := range [][3]Kind{{Integer, Number, Number}, {Time, Time, Time}, {Number, Time, None}, {None, Integer, None}} {
		if got := Either(Target{Kind: c[0]}, Target{Kind: c[1]}).Kind; got != c[2] {
			t.Errorf("%d or %d: got %d, want %d", c[0], c[1], got, c[2])
		}
	}
}

func TestKindRefusing(t *testing.T) {
	for message, want := range map[string]Kind{
		"types int and point for operation '='":             Integer,
		"types bigint unsigned and point for operation '='": Integer,
		"types point and int for operation '>='":            Number,
		"types point and datetime for operation 'between'":  Time,
		"types point and varchar for operation 'MOD'":       Number,
		"type point for operation 'cast_as_date'":           Time,
		"type point for operation 'inet_aton'":              None,
		"types point and int for operation 'coalesce'":      None,
		"types uuid and point for operation '='":            None,
	} {
		if got := kindRefusing("Illegal parameter data " + message); got != want {
			t.Errorf("%s: got %d, want %d", message, got, want)
		}
	}
}
