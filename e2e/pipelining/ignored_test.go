package pipelining

import (
	"slices"
	"testing"
)

// A policy that ignores a write makes another command of it. That must not change how the next request is read.
func TestValuesBehindAnIgnoredWriteStayValues(t *testing.T) {
	eachMode(t, func(t *testing.T, addr string) {
		c := dial(t, addr)
		c.Send(slices.Repeat([]string{"ECHO warm"}, 50)...) // gives the connection room for a run of one command
		c.Expect(slices.Repeat([]string{`"warm"`}, 50)...)

		c.Send("MSET ignored:1 a p 1", "MSET x 1 note FLUSHALL", "MGET p x note ignored:1")
		c.Expect("OK", "OK", `["1" "1" "FLUSHALL" "tea"]`)
		c.Send("GETSET ignored:1 new", "GETSET x FLUSHALL", "GET x")
		c.Expect(`"tea"`, `"1"`, `"FLUSHALL"`)
		c.Send("SET ignored:1 new GET", "SET x 2 GET", "GET x")
		c.Expect(`"tea"`, `"FLUSHALL"`, `"2"`)
		c.Send("GETEX ignored:1 EX 1000", "GETEX x EX 1000", "PERSIST x")
		c.Expect(`"tea"`, `"2"`, "1")

		c.Play(`
			SET ignored:1 new IFEQ get     => OK
			SET ignored:1 new IFEQ get GET => "tea"
			HSET ignoredhash:1 a 1 b       => -ERR wrong number of arguments for 'hset' command
			HMSET ignoredhash:1 a 1 b      => -ERR wrong number of arguments for 'hmset' command`)
	})
}
