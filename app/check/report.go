// Package check gets a new user going: it writes a first config from a database's schema, and tests
// a config against the real servers. It judges with the code that serves, so the two cannot disagree.
//
// It changes nothing on any server: a fix is printed for a person to run.
package check

import (
	"fmt"
	"slices"
	"strings"
	"unicode"
)

type severity string

const (
	passed  severity = "ok"
	warning severity = "warning" // Tiercel works, at a cost
	problem severity = "PROBLEM"
)

// A finding is the outcome of one test.
type finding struct {
	severity severity
	text     string
	remedy
	details []string // lines that complete the text
	// For the finding of a shard: its tables, its text without their names, and how many other shards have the same.
	shard, gist string
	alike       int
}

// A remedy is the steps that mend a finding, by where the server runs.
type remedy struct{ fix, rds, aurora, elastiCache []string }

// Report lists findings in the order of their tests.
type Report struct{ findings []finding }

func (r *Report) add(s severity, how remedy, format string, args ...any) {
	r.findings = append(r.findings, finding{severity: s, text: fmt.Sprintf(format, args...), remedy: how})
}

func (r *Report) pass(format string, args ...any) { r.add(passed, remedy{}, format, args...) }

// Problems counts what keeps Tiercel from working as configured.
func (r *Report) Problems() (n int) {
	for _, f := range r.findings {
		if f.severity == problem {
			n++
		}
	}
	return n
}

// Faults returns the report without what has passed.
func (r *Report) Faults() *Report {
	return &Report{slices.DeleteFunc(slices.Clone(r.findings), func(f finding) bool { return f.severity == passed })}
}

func (r *Report) String() string {
	var out strings.Builder
	steps := func(label string, lines []string) {
		for _, line := range lines {
			fmt.Fprintf(&out, "         %-7s %s\n", label, printable(line))
			label = ""
		}
	}
	for _, f := range r.findings {
		fmt.Fprintf(&out, "%-8s %s\n", f.severity, printable(f.text+f.where()))
		for _, line := range f.details {
			fmt.Fprintf(&out, "         %s\n", printable(line))
		}
		steps("fix:", f.fix)
		steps("RDS:", f.rds)
		steps("Aurora:", f.aurora)
		steps("ElastiCache:", f.elastiCache)
	}
	return out.String()
}

// printable keeps names from a server on their own line, and out of the terminal's controls.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsPrint(r) {
			return r
		}
		return ' '
	}, text)
}

// Count writes a number with its noun.
func Count(n int, one, many string) string {
	if n == 1 {
		return "1 " + one
	}
	return fmt.Sprintf("%d %s", n, many)
}
