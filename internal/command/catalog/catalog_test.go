package catalog

import (
	"bytes"
	"context"
	"fmt"
	"net"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/tiercel-cache/tiercel/e2e/testenv"
	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/resp"
)

func words(request string) [][]byte { return bytes.Fields([]byte(request)) }

func TestEveryServedNameIsFound(t *testing.T) {
	c := New(command.All())
	for _, s := range command.All() {
		if got := c.Find([]byte(strings.ToUpper(s.Name))); got != s {
			t.Errorf("%s finds %v", s, got)
		}
	}
}

// answer returns the catalog's reply to a request.
func answer(c *Catalog, resp3 bool, request string) []byte {
	w := resp.Writer{RESP3: resp3}
	args := words(request)
	s := command.Lookup(args[0])
	if len(args) > 1 {
		s = s.Subcommand(args[1])
	}
	if err := c.Reply(&w, s, args); err != nil {
		w.Error(err)
	}
	return w.Buf
}

func TestOnlyServedCommandsShow(t *testing.T) {
	c := New(append(Introspection(), command.Get, command.ObjectFreq))
	for request, want := range map[string]string{
		"COMMAND COUNT":                             ":3",
		"COMMAND INFO set object|encoding":          "*2 $-1 $-1",
		"COMMAND DOCS set client|help":              "*0",
		"COMMAND GETKEYS set k v":                   "-ERR Invalid command specified",
		"COMMAND LIST FILTERBY PATTERN [GO]*":       "*4 $6 object $11 object|freq $11 object|help $3 get",
		"COMMAND LIST FILTERBY ACLCAT String":       "*1 $3 get",
		"COMMAND LIST FILTERBY ACLCAT nosuchfamily": "*0",
		"OBJECT HELP": "*5 +OBJECT <subcommand> [<arg> ...]. Subcommands are: " +
			"+FREQ key +    Read a key's use counter. +HELP +    Show this text.",
		"COMMAND DOCS get": "*2 $3 get *8 $7 summary $14 Read a string. $5 since $5 1.0.0 $5 group $6 string $9 arguments " +
			"*1 *8 $4 name $3 key $4 type $3 key $12 display_text $3 key $14 key_spec_index :0",
	} {
		if got := strings.ReplaceAll(string(answer(c, false, request)), "\r\n", " "); got != want+" " {
			t.Errorf("%s:\n got %s\nwant %s", request, got, want)
		}
	}
}

func TestGoRedisReadsTheCatalog(t *testing.T) {
	c := New(command.All())
	conn, server := net.Pipe()
	defer server.Close()
	go func() {
		var parser resp.Parser
		for in := make([]byte, 4096); ; {
			n, err := server.Read(in)
			if err != nil {
				return
			}
			reply := []byte("-ERR unknown command\r\n")
			if args, _, _ := parser.Parse(nil, in[:n]); command.Lookup(args[0]) == command.Command {
				reply = answer(c, false, "COMMAND")
			}
			_, _ = server.Write(reply)
		}
	}()
	client := redis.NewClient(&redis.Options{Protocol: 2, DisableIdentity: true,
		Dialer: func(context.Context, string, string) (net.Conn, error) { return conn, nil }})
	defer client.Close()
	infos, err := client.Command(t.Context()).Result()
	if err != nil {
		t.Fatal(err)
	}
	if mset := infos["mset"]; mset.FirstKeyPos != 1 || mset.LastKeyPos != -1 || mset.StepCount != 2 || !infos["get"].ReadOnly {
		t.Errorf("got %+v and %+v", mset, infos["get"])
	}
}

// peer is a connection to real Redis.
type peer struct {
	t    *testing.T
	conn net.Conn
}

// dialRedis starts the Redis whose metadata the table follows.
func dialRedis(t *testing.T) peer {
	t.Helper()
	conn, err := net.Dial("tcp", testenv.StartRedis(t, testenv.Redis).Addr)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.Close() })
	p := peer{t, conn}
	if !bytes.Contains(p.ask("INFO server"), []byte("redis_version:8.8.")) {
		t.Skip("flags differ between versions of Redis; the table follows 8.8")
	}
	return p
}

func (p peer) ask(request string) []byte {
	var w resp.Writer
	w.Command(words(request)...)
	_, err := p.conn.Write(w.Buf)
	var in []byte
	for chunk := make([]byte, 64<<10); err == nil; {
		var n int
		n, err = p.conn.Read(chunk)
		in = append(in, chunk[:n]...)
		if _, incomplete := resp.ReplySize(in); incomplete == nil {
			return in
		}
	}
	p.t.Fatal(err)
	return nil
}

// children splits an aggregate.
func children(reply []byte) []string {
	token, at, _ := resp.NextToken(reply)
	parts := make([]string, token.Children)
	for i := range parts {
		size, _ := resp.ReplySize(reply[at:])
		parts[i], at = string(reply[at:at+size]), at+size
	}
	return parts
}

// inRedis leaves out our own commands and those that need a module.
func inRedis() []*command.Spec {
	return slices.DeleteFunc(slices.Clone(command.All()), func(s *command.Spec) bool { return s.Group == command.GroupCache || s.Group == command.GroupBloom })
}

var keyNotes = regexp.MustCompile(`(\*8|%4)\r\n\$5\r\nnotes\r\n\$\d+\r\n.*\r\n`)

func TestInfoMatchesRedis(t *testing.T) {
	p, c := dialRedis(t), New(command.All())
	for _, resp3 := range []bool{false, true} {
		header := "*6\r\n"
		if resp3 {
			p.ask("HELLO 3")
			header = "%3\r\n"
		}
		for _, s := range inRedis() {
			request := "COMMAND INFO " + s.Name
			want := children([]byte(children(keyNotes.ReplaceAllLiteral(p.ask(request), []byte(header)))[0]))
			got := children([]byte(children(answer(c, resp3, request))[0]))
			for _, info := range [][]string{want, got} {
				const tips = 7 // a set, which Redis lists in no one order
				info[tips] = info[tips][:1] + strings.Join(slices.Sorted(slices.Values(children([]byte(info[tips])))), "")
			}
			if s.Subcommands != nil || s == command.Cluster {
				want, got = want[:9], got[:9] // they are compared on their own
			}
			if !slices.Equal(got, want) {
				t.Errorf("%s:\n got %q\nwant %q", s, got, want)
			}
		}
	}
}

func TestSinceAndGroupMatchRedis(t *testing.T) {
	p := dialRedis(t)
	for _, s := range inRedis() {
		want := fmt.Sprintf("since\r\n$%d\r\n%s\r\n$5\r\ngroup\r\n$%d\r\n%s\r\n", len(s.Since), s.Since, len(s.Group), s.Group)
		if docs := p.ask("COMMAND DOCS " + s.Name); !bytes.Contains(docs, []byte(want)) {
			t.Errorf("%s: no %q in %.200q", s, want, docs)
		}
	}
}

func dependsOnOptions(k command.KeySpec) bool {
	return slices.Contains(k.Access.Names(), "variable_flags") || !k.Fixed() && !k.Counted
}

func TestKeysAndErrorsMatchRedis(t *testing.T) {
	p, c := dialRedis(t), New(command.All())
	requests := []string{
		"COMMAND LIST x", "COMMAND LIST FILTERBY x y", "COMMAND LIST FILTERBY PATTERN", "COMMAND LIST FILTERBY MODULE m",
		"COMMAND INFO nosuch get|x client|x client|list|x", "COMMAND DOCS nosuch",
	}
	calls := []string{
		"nosuch k", "object nosuch k", "object", "set k v get", "bitfield k get u8 0", "bitfield k set u8 0 1", "eval s 0",
		"eval s x a", "zunion 0 a", "zunion 3 a b", "sort k store d", "georadius k 0 0 1 m storedist d",
		"xread count 1 streams a b 0 0", "xreadgroup group g c streams a >",
	}
	for _, s := range inRedis() {
		// Twos serve as keys and as their number.
		for n := range 7 {
			if s.Subcommands == nil && s != command.Cluster && (!slices.ContainsFunc(s.Keys, dependsOnOptions) || n == 0) {
				calls = append(calls, s.String()+strings.Repeat(" 2", n))
			}
		}
	}
	for _, call := range calls {
		requests = append(requests, "COMMAND GETKEYS "+call, "COMMAND GETKEYSANDFLAGS "+call)
	}
	for _, request := range requests {
		if got, want := answer(c, false, request), p.ask(request); !bytes.Equal(got, want) {
			t.Errorf("%s:\n got %q\nwant %q", request, got, want)
		}
	}
}
