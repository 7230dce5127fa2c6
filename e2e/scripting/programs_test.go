package scripting

import (
	"flag"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/tiercel-cache/tiercel/app/apptest"
	"github.com/tiercel-cache/tiercel/e2e/resptest"
	"github.com/tiercel-cache/tiercel/e2e/testenv"
	"github.com/tiercel-cache/tiercel/internal/resp"
)

var (
	firstSeed = flag.Uint64("seed", 1, "the seed of the first generated program")
	programs  = flag.Uint64("programs", 200, "how many programs to generate")
)

// A client sends arguments as they are, without the quoting of a transcript.
type client struct{ *resptest.Client }

func dial(t *testing.T, addr string) client { return client{resptest.Dial(t, addr)} }

func start(t *testing.T, flags ...string) string {
	return apptest.Start(t, "", append([]string{"--persistence", "none"}, flags...)...).Addr
}

func (c client) send(args ...string) {
	var w resp.Writer
	w.Array(len(args))
	for _, arg := range args {
		w.Text(arg)
	}
	c.SendRaw(string(w.Buf))
}

func (c client) eval(source string) string {
	c.send("EVAL", source, "0")
	return c.Next()
}

// A pair is a Tiercel and a Redis.
type pair struct{ ours, theirs client }

func startPair(t *testing.T) pair {
	return pair{dial(t, start(t)), dial(t, testenv.StartRedis(t, testenv.Redis).Addr)}
}

func (p pair) do(args ...string) (ours, theirs string) {
	p.ours.send(args...)
	p.theirs.send(args...)
	return p.ours.ReadRaw(), p.theirs.ReadRaw()
}

func (p pair) run(lines []string) (ours, theirs string) {
	return p.do("EVAL", prelude+strings.Join(lines, "\n")+epilogue, "0")
}

func TestGeneratedProgramsAgreeWithRedis(t *testing.T) {
	p, failures := startPair(t), 0
	for seed := *firstSeed; seed < *firstSeed+*programs && failures < 5; seed++ {
		lines := generate(seed)
		ours, theirs := p.run(lines)
		if strings.Contains(theirs, "Error compiling") {
			t.Fatalf("seed %d is no Lua: %s\n%s", seed, theirs, strings.Join(lines, "\n"))
		}
		if ours != theirs {
			failures++
			lines = p.shrink(lines)
			ours, theirs = firstDifference(p.run(lines))
			t.Errorf("-seed %d:\n%s\nTiercel: %q\nRedis:   %q", seed, strings.Join(lines, "\n"), ours, theirs)
		}
	}
}

func (p pair) shrink(lines []string) []string {
	for i := len(lines) - 1; i >= 0; i-- {
		fewer := slices.Delete(slices.Clone(lines), i, i+1)
		if ours, theirs := p.run(fewer); ours != theirs {
			lines = fewer
		}
	}
	return lines
}

func firstDifference(a, b string) (string, string) {
	same := 0
	for same < min(len(a), len(b)) && a[same] == b[same] {
		same++
	}
	from := max(same-40, 0)
	return a[from:min(same+160, len(a))], b[from:min(same+160, len(b))]
}

func TestListedProgramsAgreeWithRedis(t *testing.T) {
	listed, err := os.ReadFile("testdata/programs.lua")
	if err != nil {
		t.Fatal(err)
	}
	p := startPair(t)
	_, replies, _ := strings.Cut(string(listed), "-- Replies, both ways.")
	for protocol, lines := range map[string]string{"2": string(listed), "3": replies} {
		p.do("HELLO", protocol)
		for line := range strings.Lines(lines) {
			if line = strings.TrimSpace(line); line == "" || strings.HasPrefix(line, "--") {
				continue
			}
			p.do("FLUSHALL")
			if ours, theirs := p.do("EVAL", line, "2", "k1", "k2", "3", "text"); ours != theirs {
				ours, theirs = firstDifference(ours, theirs)
				t.Errorf("RESP%s: %s\nTiercel: %q\nRedis:   %q", protocol, line, ours, theirs)
			}
		}
	}
}
