// Package coercion finds where a server converts a placeholder's text to a number or a time, and which text
// survives that. A server takes as much as it can and ignores the rest, so that '1:coupon' equals 1.
//
// It asks the server, and so needs no parser to take the query. Warnings would not do: MariaDB gives none
// when it looks the number up in an index, and MySQL none for a date.
package coercion

import (
	"regexp"
	"slices"
	"strings"

	"github.com/tiercel-cache/tiercel/policy"
)

// A Kind is what text is converted to.
type Kind uint8

// The kinds. Each of the numeric ones takes all the text that the one before it does.
const (
	None Kind = iota
	// Integer is for equality with one on MariaDB, whose indexes find 1 for 1.4.
	Integer
	Number
	Time // also a date, with or without one
)

// These take what a server reads to the end, and the zones that programs print after a time.
var forms = map[Kind]*regexp.Regexp{
	Integer: regexp.MustCompile(`^ *[-+]?\d+(\.0*)? *$`),
	Number:  regexp.MustCompile(`^ *[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)? *$`),
	Time: regexp.MustCompile(`^ *(\d+(\.\d*)?|\d{8}T\d{6}(\.\d*)?Z?|\d{4}-\d\d?|-?(\d+ )?\d+(:\d\d?){1,2}(\.\d*)?|` +
		`\d{2,4}[-/._:]\d\d?[-/._:]\d\d?([T ]\d\d?([-:.]\d\d?){0,2}(\.\d*)?(Z| ?[-+]\d\d(:?\d\d)?)?( UTC)?)?) *$`),
}

// A Target is what one mention of a placeholder is converted to. It is a policy.Spelling unless its Kind is None.
type Target struct {
	Kind Kind
	// Words are taken as they are, since the query compares the same mention with them.
	Words []string
}

// Either returns the Target that takes the text of both.
func Either(a, b Target) Target {
	if a.Kind == None || b.Kind == None || (a.Kind == Time) != (b.Kind == Time) {
		return Target{}
	}
	return Target{max(a.Kind, b.Kind), slices.Concat(a.Words, b.Words)}
}

// Accepts reports whether the conversion loses nothing of text.
func (t Target) Accepts(text []byte) bool {
	return t.Kind == None || forms[t.Kind].Match(text) || slices.ContainsFunc(t.Words, func(word string) bool { return strings.EqualFold(word, string(text)) })
}

// WouldAcceptIfWider implements policy.Spelling.
func (t Target) WouldAcceptIfWider(text []byte) bool { return t.Accepts(text) }

// MayContain implements policy.Spelling.
func (t Target) MayContain(b byte) bool {
	besideDigits := " +-.eE"
	if t.Kind == Time {
		besideDigits = " +-./:_TZUC"
	}
	return b-'0' <= 9 || strings.IndexByte(besideDigits, b) >= 0 || len(t.Words) > 0
}

// Outline implements policy.Spelling.
func (t Target) Outline() policy.Outline {
	o := policy.Outline{Shape: "^[%d .eE+-]+$", Certain: "^%d+$"}
	if t.Kind == Time {
		o.Shape = "^[%d ./:_TZUC+-]+$"
	}
	for _, word := range t.Words {
		o.Others = append(o.Others, policy.WordPattern(word))
	}
	return o
}
