package memory

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tiercel-cache/tiercel/e2e/resptest"
	"github.com/tiercel-cache/tiercel/e2e/testenv"
)

// fillLarge stores a list of 16 different values of 1 MB, and a string of as much. Neither fits under a limit of 64 MB.
const fillLarge = `redis.call('DEL', 'list', 'string', 'n')
for i = 1, 16 do redis.call('RPUSH', 'list', string.rep(string.char(64 + i), 2^20)) end
return redis.call('SETRANGE', 'string', 16 * 2^20, 'end')`

func TestWriteWhoseReplyDoesNotFitStillAnswers(t *testing.T) {
	upstream, spills := testenv.StartRedis(t, testenv.Redis), t.TempDir()
	t.Setenv("TMPDIR", spills)
	config := filepath.Join(t.TempDir(), "config.yaml") // a disabled command puts scripts behind the guard
	if err := os.WriteFile(config, []byte("disable_commands: [FLUSHALL]\nupstream: {timeout: 1m}"), 0o600); err != nil {
		t.Fatal(err)
	}
	p, direct := start(t, 64*megabyte, "--config", config, "--upstream", upstream.URL()), resptest.Dial(t, upstream.Addr)
	p.Await("SET small v", "OK")
	for _, commands := range [][]string{
		{"INCR n", "LPOP list 16", "GETDEL string", "INCR n", "EXISTS list string"},
		{"BLMPOP 0 1 list LEFT COUNT 16", "SET string v GET"},
		{"MULTI", "INCR n", "LPOP list 8", "PING", "HGET string f", "CONFIG GET port", "GETDEL string", "RPOP list 8", "EXEC", "GET n"},
		{"WATCH list", "MULTI", "LPOP list 16", "EXEC"},
		{`EVAL "return {1, redis.call('LPOP', 'list', 16)}" 0`, `EVAL "return {ok = string.rep('s', 16 * 2^20)}" 0`},
	} {
		var replies [2][]string
		for i, c := range []*resptest.Client{direct, p.Client} {
			upstream.Do("EVAL", fillLarge, "0")
			c.Send(commands...)
			for range commands {
				replies[i] = append(replies[i], c.ReadRaw())
			}
		}
		for i, want := range replies[0] {
			if got := replies[1][i]; got != want {
				t.Errorf("%s gave %d bytes, not %d: %.120q", commands[i], len(got), len(want), got)
			}
		}
	}
	upstream.Do("EVAL", fillLarge, "0")
	p.Send("CLIENT REPLY SKIP", "LPOP list 16", "EXISTS list")
	p.Expect("0")

	leaving := resptest.Dial(t, p.Addr)
	leaving.Send("GETDEL string")
	if _, err := leaving.Read(make([]byte, 1)); err != nil {
		t.Fatal(err)
	}
	if p.spillsIn(spills) == 0 {
		t.Error("the reply is not in a temporary file")
	}
	leaving.Close()
	eventually(t, "all is given back", func() bool { return p.spillsIn(spills) == 0 && p.info("mem_clients_normal") < megabyte })
}

func (p *process) spillsIn(dir string) (count int) {
	links, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", p.PID()))
	for _, link := range links {
		if target, _ := os.Readlink(link); strings.HasPrefix(target, dir+"/tiercel-reply-") {
			count++
		}
	}
	return count
}

func TestManyDeepPipelinesBeforeAnUpstream(t *testing.T) {
	const clients = 150
	p := start(t, small, "--upstream", testenv.StartRedis(t, testenv.Redis).URL())
	p.Await("SET k v", "OK")
	b := batchOf(func(int) []string { return []string{"INCR", "n"} })
	if refusals := p.write(clients, clients*b.payload-1, b); refusals > 0 {
		t.Errorf("%d requests were refused", refusals)
	}
	p.Play(fmt.Sprintf(`GET n => "%d"`, clients*b.payload))
}
