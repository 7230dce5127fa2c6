package script

import (
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tiercel-cache/tiercel/engine/cmd"
	"github.com/tiercel-cache/tiercel/engine/keyspace"
	"github.com/tiercel-cache/tiercel/engine/script/sandbox"
	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/resp"
	"github.com/tiercel-cache/tiercel/internal/store"
)

// A rig stands in for the engine and the proxy. It answers each of a script's commands with how many have run.
type rig struct {
	store.Host
	keyspace.Session

	t        *testing.T
	mu       sync.Mutex
	scripts  *Manager
	runner   *Runner
	family   cmd.Family
	tx       keyspace.Tx
	onCall   func()
	ran      int
	busyEnds int
}

func newRig(t *testing.T) *rig {
	ks := keyspace.New(keyspace.Options{})
	t.Cleanup(ks.Arena.Close)
	r := &rig{t: t, onCall: func() {}}
	r.runner = NewRunner(ks, &r.mu, slog.New(slog.DiscardHandler), func() { r.busyEnds++ })
	r.scripts = New(r.runner)
	r.family, r.tx = r.scripts.Commands(), keyspace.Tx{Keyspace: ks, DB: ks.DBs[0], Client: &store.Client{Host: r}, Session: r}
	return r
}

func (*rig) Record(*store.Call, []byte, bool) {}

func (*rig) Admit(args [][]byte, call *store.Call) error {
	*call = store.Call{Request: store.Request{Spec: command.Lookup(args[0]), Args: args}}
	if call.Spec == command.FlushAll {
		return resp.Error("NOPERM not for you")
	}
	return nil
}

func (r *rig) AdmitScriptReply(int) bool { return true }

func (r *rig) PostponeForGarbage(int64) bool { return false }

func (r *rig) AdmitHeap(int64) bool { return true }

func (r *rig) RunNested(call *store.Call, _ bool) {
	if call.Spec == command.Select {
		r.tx.Use(r.tx.Keyspace.DBs[1])
	}
	r.ran++
	r.onCall()
	r.tx.Out.Int(r.ran)
}

func render(out *resp.Writer, err error) string {
	if err != nil {
		return err.Error()
	}
	return strings.TrimSpace(strings.ReplaceAll(string(out.Buf), "\r\n", " "))
}

func (r *rig) do(words ...string) string {
	call := new(store.Call)
	for _, word := range words {
		call.Args = append(call.Args, []byte(word))
	}
	call.Spec = command.Lookup(call.Args[0])
	if sub := call.Spec.Subcommand(call.Args[1]); sub != nil {
		call.Spec = sub
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.tx.Call, r.tx.Out = call, new(resp.Writer)
	err := r.family[call.Spec].Run(&r.tx, call.Args)
	return render(r.tx.Out, err)
}

func (r *rig) expect(prefix string, words ...string) {
	r.t.Helper()
	if got := r.do(words...); !strings.HasPrefix(got, prefix) {
		r.t.Errorf("%q: got %q, want %q", words, got, prefix)
	}
}

func digestOf(source string) string {
	digest := sandbox.Digest([]byte(source))
	return string(digest[:])
}

func TestOnlyIdleEvalsAreEvicted(t *testing.T) {
	r := newRig(t)
	const loaded, used, idle = "return -1", "return -2", "return -3"
	for _, source := range []string{loaded, used, idle} {
		r.do("EVAL", source, "0")
	}
	r.do("SCRIPT", "LOAD", loaded)
	r.expect(":-2", "EVALSHA", strings.ToUpper(digestOf(used)), "0")
	for i := range evalsKept - 1 {
		r.do("EVAL", fmt.Sprint("return ", i), "0")
	}
	r.expect("*3 :1 :1 :0", "SCRIPT", "EXISTS", digestOf(loaded), digestOf(used), digestOf(idle))
	r.expect("NOSCRIPT", "EVALSHA", digestOf(idle), "0")
	if n := r.tx.Keyspace.Stats.Scripts.Evicted; n != 1 {
		t.Errorf("%d evictions were counted, want 1", n)
	}
}

func TestRefusedCommandsDoNotRun(t *testing.T) {
	r := newRig(t)
	const write = "return redis.call('SET', 'k', 'v')"
	r.expect("ERR Write commands are not allowed", "EVAL_RO", write, "0")
	r.expect("ERR Write commands are not allowed", "EVAL", "#!lua flags=no-writes\n"+write, "0")
	r.expect("ERR Can not execute a script with write flag", "EVAL_RO", "#!lua\nreturn 1", "0")
	r.expect("ERR Unknown command", "EVAL", "return redis.call('NOPE')", "0")
	r.expect("ERR Wrong number of args", "EVAL", "return redis.call('GET')", "0")
	r.expect("ERR This command is not allowed", "EVAL", "return redis.call('MULTI')", "0")
	r.expect("ERR ACL failure in script: not for you", "EVAL", "return redis.call('FLUSHALL')", "0")
	r.expect(":1", "EVAL", write, "0")
}

func TestTimeStandsStillAndSelectEndsWithTheScript(t *testing.T) {
	r := newRig(t)
	const source = "return {redis.call('TIME'), redis.call('SELECT', 1), redis.call('TIME')}"
	r.expect("*3 :1 :2 :1", "EVAL", source, "0")
	r.expect("*3 :3 :4 :3", "EVAL", source, "0")
	if r.tx.DB.Number != 0 {
		t.Errorf("the client is left in database %d", r.tx.DB.Number)
	}
}

func libraryOf(name, function, body string) string {
	return fmt.Sprintf("#!lua name=%s\nredis.register_function('%s', function() %s end)", name, function, body)
}

func TestAFailedLoadChangesNothing(t *testing.T) {
	r := newRig(t)
	r.do("FUNCTION", "LOAD", libraryOf("a", "f", "return 1"))
	r.do("FUNCTION", "LOAD", libraryOf("b", "g", "return 2"))
	r.expect("ERR Library 'b' already exists", "FUNCTION", "LOAD", libraryOf("b", "h", ""))
	r.expect("ERR Function F already exists", "FUNCTION", "LOAD", "REPLACE", libraryOf("b", "F", ""))
	r.expect(":2", "FCALL", "G", "0")

	restarted := newRig(t)
	r.do("FUNCTION", "DELETE", "b")
	for _, source := range r.scripts.LibrarySources() {
		if err := restarted.scripts.LoadLibrary(source); err != nil {
			t.Fatal(err)
		}
	}
	restarted.expect(":1", "FCALL", "f", "0")
	restarted.expect("ERR Function not found", "FCALL", "g", "0")
}

// whenBusy makes each of a script's commands take a second of the fake clock, and acts once the script is busy.
func (r *rig) whenBusy(act func()) {
	r.onCall = func() {
		time.Sleep(time.Second)
		if r.runner.BusyState.Load() != nil {
			r.onCall = func() { time.Sleep(time.Second) }
			act()
		}
	}
}

// ask is another client's command, which can have the mutex only because the script is busy.
func (r *rig) ask(spec *command.Spec) string {
	if !r.mu.TryLock() {
		return "the script has kept the mutex"
	}
	defer r.mu.Unlock()
	out := new(resp.Writer)
	return render(out, r.scripts.AnswerBusy(spec, out))
}

func TestBusyScript(t *testing.T) {
	const reads, writes = "for i = 1, 999 do redis.call('GET', 'k') end return 1", "redis.call('DEL', 'k') "
	for name, c := range map[string]struct {
		words          []string
		asked          *command.Spec
		answer, result string
	}{
		"refuses others":     {[]string{"EVAL", reads, "0"}, command.Get, "BUSY", ":1"},
		"is killed":          {[]string{"EVAL", reads, "0"}, command.ScriptKill, "+OK", "ERR Script killed by user with SCRIPT KILL"},
		"has written":        {[]string{"EVAL", writes + reads, "0"}, command.ScriptKill, "UNKILLABLE", ":1"},
		"has another killer": {[]string{"FCALL", "f", "0"}, command.ScriptKill, "BUSY Redis is busy running a script. You can only call FUNCTION KILL", ":1"},
		"is described":       {[]string{"FCALL", "f", "0"}, command.FunctionStats, "*4 $14 running_script *6 $4 name $1 f", ":1"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				r, answer := newRig(t), ""
				r.do("FUNCTION", "LOAD", libraryOf("a", "f", reads))
				r.whenBusy(func() { answer = r.ask(c.asked) })
				r.expect(c.result, c.words...)
				if !strings.HasPrefix(answer, c.answer) {
					t.Errorf("the other client got %q, want %q", answer, c.answer)
				}
				if r.busyEnds != 1 || r.runner.IsBusy() || r.runner.BusyState.Load() != nil {
					t.Errorf("it has ended %d times, or is still busy", r.busyEnds)
				}
			})
		})
	}
}

func TestStopKillsOnlyAScriptThatHasNotWritten(t *testing.T) {
	for name, want := range map[string]error{"GET": nil, "DEL": ErrRunning} {
		synctest.Test(t, func(t *testing.T) {
			r, err := newRig(t), errors.New("not stopped")
			r.whenBusy(func() { err = r.runner.Stop() })
			reply := r.do("EVAL", "for i = 1, 999 do redis.call(ARGV[1], 'k') end", "0", name)
			if !errors.Is(err, want) || strings.Contains(reply, "killed") != (want == nil) {
				t.Errorf("%s: Stop gave %v, and the script %q", name, err, reply)
			}
		})
	}
}
