package memory

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"slices"
	"strconv"
	"strings"
	"testing"
)

const (
	storedValues, valueBytes = 5000, 10_000

	tooMuch = "OOM the command needs more working memory than 'maxmemory' leaves free."
)

// startWithValues stores 50 MB under a limit of 128.
func startWithValues(t *testing.T) *process {
	p, b := start(t, 128*megabyte), new(batch)
	for i := range storedValues {
		b.add("SET", strconv.Itoa(i), strings.Repeat("v", valueBytes))
	}
	if p.write(1, 0, b) > 0 {
		t.Fatal("the values do not fit")
	}
	return p
}

// onEach has a request for each of the first keys.
func onEach(keys int, words ...string) (requests [][]string) {
	for i := range keys {
		requests = append(requests, append(slices.Clone(words), strconv.Itoa(i)))
	}
	return requests
}

func inTransaction(requests ...[][]string) [][]string {
	return slices.Concat([][]string{{"MULTI"}}, slices.Concat(requests...), [][]string{{"EXEC"}})
}

// exchange sends all the requests before it reads, as redis-py does. It counts the whole values
// among the replies, and returns the errors. The connection must outlive them.
func (p *process) exchange(requests [][]string) (values int, errors []string) {
	p.t.Helper()
	conn, err := net.Dial("tcp", p.Addr)
	if err != nil {
		p.t.Fatal(err)
	}
	defer conn.Close()
	b := new(batch)
	for _, request := range append(requests, []string{"PING"}) {
		b.add(request...)
	}
	_, err = conn.Write(b.Buf)
	replies, value := bufio.NewReader(conn), make([]byte, valueBytes+len("\r\n"))
	for line := ""; err == nil && line != "+PONG\r\n"; {
		line, err = replies.ReadString('\n')
		if line == fmt.Sprintf("$%d\r\n", valueBytes) {
			_, err = io.ReadFull(replies, value)
			values++
		} else if text, failed := strings.CutPrefix(line, "-"); failed {
			errors = append(errors, strings.TrimSpace(text))
		}
	}
	if err != nil {
		p.t.Fatalf("%v after %d values\n%s", err, values, p.Log())
	}
	return values, errors
}

func TestATransactionWhoseRepliesDoNotFitRunsNothing(t *testing.T) {
	p, count := startWithValues(t), [][]string{{"INCR", "runs"}}
	want := []string{"EXECABORT Transaction discarded because of: " + tooMuch}
	for name, requests := range map[string][][]string{
		"reads":       inTransaction(onEach(storedValues, "GET")),
		"write, read": inTransaction(count, onEach(storedValues, "GET"), onEach(1, "DEL")),
		"pops":        inTransaction(count, onEach(storedValues, "GETDEL")),
		"dumps":       inTransaction(onEach(storedValues, "GETEX"), onEach(storedValues, "DUMP"), count),
	} {
		if values, errors := p.exchange(requests); values > 0 || !slices.Equal(errors, want) {
			t.Errorf("%s: %d values and %.300q", name, values, fmt.Sprint(errors))
		}
	}
	p.Play("DBSIZE => " + strconv.Itoa(storedValues))
}

func TestRepliesThatFitArrive(t *testing.T) {
	const some = 2600 // over half of what clients may hold, so the reply must count only once
	p := startWithValues(t)
	for _, c := range []struct {
		name     string
		values   int
		requests [][]string
	}{
		{"a pipeline", storedValues, onEach(storedValues, "GET")},
		{"a transaction", some, inTransaction([][]string{{"INCR", "runs"}}, onEach(some, "GET"))},
		{"one command", some, [][]string{slices.Concat([]string{"MGET"}, slices.Concat(onEach(some)...))}},
	} {
		if values, errors := p.exchange(c.requests); values != c.values || len(errors) > 0 {
			t.Errorf("%s: %d values and %.300q", c.name, values, fmt.Sprint(errors))
		}
	}
	p.Play(`GET runs => "1"`)
}

func TestRepliesThatCannotBeForeseenAreRefusedOneByOne(t *testing.T) {
	p := startWithValues(t)
	for name, requests := range map[string][][]string{
		"scripts":        inTransaction(onEach(storedValues, "EVAL", "return redis.call('GET', KEYS[1])", "1")),
		"a value it set": inTransaction([][]string{{"COPY", "0", "new"}}, slices.Repeat([][]string{{"GET", "new"}}, storedValues)),
	} {
		values, errors := p.exchange(requests)
		if values == 0 || values+len(errors) != storedValues || slices.ContainsFunc(errors, func(text string) bool { return !strings.Contains(text, "memory") }) {
			t.Errorf("%s: %d values and %d errors: %.300q", name, values, len(errors), fmt.Sprint(errors))
		}
	}
}
