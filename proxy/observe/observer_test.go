package observe

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/fanout"
	"github.com/tiercel-cache/tiercel/internal/memory"
	"github.com/tiercel-cache/tiercel/internal/resp"
	"github.com/tiercel-cache/tiercel/internal/setting"
	"github.com/tiercel-cache/tiercel/internal/store"
)

// fakeNow is the Unix time at which synctest's clock starts.
const fakeNow = 946684800

type fixture struct {
	Observer
	t        *testing.T
	stats    Stats
	settings setting.Registry
}

func newFixture(t *testing.T, settings ...string) *fixture {
	f := &fixture{t: t}
	f.Init(&f.stats, &f.settings, &fanout.Pool{Memory: memory.New(memory.Minimum)})
	for _, pair := range settings {
		f.set(pair)
	}
	return f
}

func (f *fixture) set(pair string) {
	f.t.Helper()
	if err := f.settings.Set(bytes.SplitN([]byte(pair), []byte(" "), 2)); err != nil {
		f.t.Fatal(err)
	}
}

// expect compares the encoded reply, with spaces for its line ends.
func (f *fixture) expect(request, want string) {
	f.t.Helper()
	var out resp.Writer
	call := callOf(request, 0)
	if err := f.Commands()[call.Spec](&out, call.Args); err != nil {
		out.Error(err)
	}
	if got := strings.Join(strings.Fields(string(out.Buf)), " "); got != want {
		f.t.Errorf("%s\n got %s\nwant %s", request, got, want)
	}
}

func callOf(request string, took time.Duration) *store.Call {
	args := bytes.Fields([]byte(request))
	spec := command.Lookup(args[0])
	if len(spec.Subcommands) > 0 {
		spec = spec.Subcommand(args[1])
	}
	return &store.Call{Request: store.Request{Spec: spec, Args: args}, Result: store.Result{Took: took}}
}

func TestThresholdFollowsSettingsAndMonitors(t *testing.T) {
	f := newFixture(t)
	expect := func(want time.Duration) {
		t.Helper()
		if got := f.Threshold(); got != want {
			t.Errorf("the threshold is %v, want %v", got, want)
		}
	}
	expect(brief)
	f.set("latency-tracking no")
	expect(10 * time.Millisecond)
	f.set("latency-monitor-threshold 3")
	expect(3 * time.Millisecond)
	f.set("latency-monitor-threshold 9223372036854775807")
	expect(10 * time.Millisecond)
	f.set("latency-monitor-threshold 0")
	f.set("slowlog-log-slower-than -1")
	expect(setting.Never)
	monitor := new(store.Client)
	f.SetMonitor(monitor, true)
	expect(0)
	f.SetMonitor(monitor, false)
	expect(setting.Never)
}

func TestPercentilesSetting(t *testing.T) {
	const name = "latency-tracking-info-percentiles"
	f := newFixture(t, name+" 0 99.5")
	for _, bad := range []string{"50 x", "-1", "100.1"} {
		if f.settings.Set([][]byte{[]byte(name), []byte(bad)}) == nil {
			t.Errorf("%q is accepted", bad)
		}
	}
	if got := f.Percentiles(); !slices.Equal(got, []float64{0, 99.5}) || f.showPercentiles() != "0 99.5" {
		t.Errorf("the percentiles are %v, shown as %q", got, f.showPercentiles())
	}
	f.set("latency-tracking no")
	if got := f.Percentiles(); got != nil {
		t.Errorf("without tracking the percentiles are %v", got)
	}
}

func TestIsSlow(t *testing.T) {
	f := newFixture(t, "slowlog-log-slower-than 1000")
	for _, c := range []struct {
		request      string
		took         time.Duration
		waited, want bool
	}{
		{"GET k", time.Millisecond - 1, true, false},
		{"GET k", time.Millisecond, false, true},
		{"EXEC", time.Second, false, false},
		{"EXEC", time.Second, true, true},
	} {
		if f.isSlow(callOf(c.request, c.took), c.waited) != c.want {
			t.Errorf("wrong for %+v", c)
		}
	}
}

func TestSlowlogKeepsTheLatest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t, "slowlog-max-len 2")
		for _, request := range []string{"GET a", "GET b", "AUTH secret"} {
			f.logSlow(callOf(request, time.Millisecond), "host:1", "app")
		}
		f.expect("SLOWLOG LEN", ":2")
		newest := fmt.Sprintf("*6 :2 :%d :1000 *2 $4 AUTH $10 (redacted) $6 host:1 $3 app", fakeNow)
		f.expect("SLOWLOG GET 1", "*1 "+newest)
		f.expect("SLOWLOG GET -1", fmt.Sprintf("*2 %s *6 :1 :%d :1000 *2 $3 GET $1 b $6 host:1 $3 app", newest, fakeNow))
		f.expect("SLOWLOG GET -2", "-ERR count should be greater than or equal to -1")
		f.expect("SLOWLOG get 1 2", "-ERR unknown subcommand or wrong number of arguments for 'get'. Try SLOWLOG HELP.")
		f.expect("SLOWLOG RESET", "+OK")
		f.expect("SLOWLOG GET", "*0")
		f.logSlow(callOf("GET c", 0), "", "")
		if id := f.SlowCommands(1)[0].ID; id != 3 {
			t.Errorf("after a reset the next ID is %d, want 3", id)
		}
	})
}

func TestSlowlogShortensArguments(t *testing.T) {
	got := abridge(bytes.Fields([]byte(strings.Repeat("a", 128) + " " + strings.Repeat("b", 130) + strings.Repeat(" c", 38))))
	if len(got) != 32 || len(got[0]) != 128 || got[1] != strings.Repeat("b", 128)+"... (2 more bytes)" || got[31] != "... (9 more arguments)" {
		t.Errorf("got %q", got)
	}
}

func TestLatencyKeepsTheWorstOfEachSecond(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t, "latency-monitor-threshold 10")
		for _, millis := range []int{20, 50, 30} {
			f.recordLatency(command.Keys, time.Duration(millis)*time.Millisecond)
		}
		<-time.After(time.Second) // on the fake clock
		f.recordLatency(command.Keys, 10*time.Millisecond)
		f.recordLatency(command.Get, 9*time.Millisecond)
		f.expect("LATENCY HISTORY command", fmt.Sprintf("*2 *2 :%d :50 *2 :%d :10", fakeNow, fakeNow+1))
		f.expect("LATENCY LATEST", fmt.Sprintf("*1 *4 $7 command :%d :10 :50", fakeNow+1))
		f.expect("LATENCY GRAPH fast-command", "-ERR No samples available for event 'fast-command'")
		f.recordLatency(command.Get, time.Second)
		f.expect("LATENCY RESET fast-command unknown", ":1")
		f.expect("LATENCY RESET", ":1")
		f.expect("LATENCY DOCTOR", "$37 No command has taken 10ms or longer.")
	})
}

func TestMonitorsGetQuotedLines(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t)
		stays, leaves := &store.Client{OnPush: func() {}}, &store.Client{OnPush: func() {}}
		f.SetMonitor(stays, true)
		f.SetMonitor(leaves, true)
		f.SetMonitor(leaves, false)
		call := callOf("SET k v", 0)
		call.Args[2] = []byte("a \"\\\r\n\x00\xff")
		f.feedMonitors(call, 3, "lua")
		f.feedMonitors(callOf("AUTH secret", 0), 0, "host:1")
		var out resp.Writer
		stays.DrainPushes(&out)
		want := `+946684800.000000 [3 lua] "SET" "k" "a \"\\\r\n\x00\xff"` + "\r\n" + `+946684800.000000 [0 host:1] "AUTH" "(redacted)"` + "\r\n"
		if string(out.Buf) != want || leaves.HasPushes() || !f.HasMonitors() {
			t.Errorf("got %q; the client that left has pushes: %v", out.Buf, leaves.HasPushes())
		}
	})
}

func TestRedact(t *testing.T) {
	for request, want := range map[string]string{
		"AUTH user pw":                           "AUTH ? ?",
		"HELLO 3 auth user pw SETNAME n":         "HELLO 3 auth ? ? SETNAME n",
		"HELLO AUTH pw":                          "HELLO AUTH ?",
		"ACL SETUSER u on >pw":                   "ACL SETUSER ? ? ?",
		"CONFIG SET timeout 1 RequirePass pw":    "CONFIG SET timeout 1 RequirePass ?",
		"MIGRATE h 1 k 0 5 AUTH pw COPY":         "MIGRATE h 1 k 0 5 AUTH ? COPY",
		"MIGRATE h 1 k 0 5 AUTH2 user pw KEYS a": "MIGRATE h 1 k 0 5 AUTH2 ? ? KEYS a",
		"MIGRATE h 1 auth auth pw":               "MIGRATE h 1 auth ? ?",
		"SET auth v":                             "SET auth v",
	} {
		call := callOf(request, 0)
		got := strings.ReplaceAll(string(bytes.Join(redact(call.Spec, call.Args), []byte(" "))), "(redacted)", "?")
		if after := string(bytes.Join(call.Args, []byte(" "))); got != want || after != request {
			t.Errorf("%s is shown as %s, and is then %s", request, got, after)
		}
	}
}
