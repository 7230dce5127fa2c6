package operations

import (
	"regexp"
	"strings"
	"testing"
	"time"
)

func TestSlowlog(t *testing.T) {
	onBoth(t, func(t *testing.T, dial dialer) {
		c := dial()
		c.Play(`
			CLIENT SETNAME me => OK
			CONFIG SET slowlog-log-slower-than 0 slowlog-max-len 3 => OK
			SLOWLOG RESET => OK
			SLOWLOG GET -2 => -ERR count should be greater than or equal to -1
			SLOWLOG LEN => 2`)
		for request, shown := range map[string]string{
			"ECHO " + strings.Repeat("a", 130):  `"ECHO" "` + strings.Repeat("a", 128) + `... (2 more bytes)"`,
			"EXISTS" + strings.Repeat(" k", 32): `"EXISTS"` + strings.Repeat(` "k"`, 30) + ` "... (2 more arguments)"`,
			"AUTH user secret":                  `"AUTH" "(redacted)" "(redacted)"`,
			"HELLO 2 AUTH user secret":          `"HELLO" "2" "AUTH" "(redacted)" "(redacted)"`,
			"ACL SETUSER u >secret":             `"ACL" "SETUSER" "(redacted)" "(redacted)"`,
			`CONFIG SET requirepass ""`:         `"CONFIG" "SET" "requirepass" "(redacted)"`,
		} {
			c.Do(request)
			match(t, c.Do("SLOWLOG GET 1"), `[[* * * [`+shown+`] "127.0.0.1:*" "me"]]`)
		}
		c.Play("MULTI => OK\n INCR n => QUEUED\n EXEC => [1]")
		match(t, c.Do("SLOWLOG GET 1"), `*["INCR" "n"]*`)
		c.Play("SLOWLOG LEN => 3")
	})
}

func TestBlockingIsNotSlow(t *testing.T) {
	t.Parallel()
	c := start(t, "redis_conf: [slowlog-log-slower-than 300000]")()
	var log string
	for range 10 { // the wait would be logged every time, and a pause of the machine only once
		c.Play("SLOWLOG RESET => OK\n BLPOP q 0.35 => nil")
		if log = c.Do("SLOWLOG GET"); log == "[]" {
			return
		}
	}
	t.Fatal(log)
}

func TestMonitor(t *testing.T) {
	onBoth(t, func(t *testing.T, dial dialer) {
		monitor, c, waiter := dial(), dial(), dial()
		monitor.Play("MONITOR => OK")
		sees := func(lines ...string) {
			t.Helper()
			for _, line := range lines {
				match(t, monitor.Next(), "*.* ["+strings.Replace(line, "]", " 127.0.0.1:*]", 1))
			}
		}
		c.Send(`SET k "a\x01\n\"\\\xff"`, "CONFIG GET timeout", "NOSUCH", "AUTH u secret", "SELECT 0", "MULTI", "INCR n", "PING", "EXEC", "GET n")
		sees(`0] "SET" "k" "a\x01\n\"\\\xff"`, `0] "AUTH" "(redacted)" "(redacted)"`, `0] "SELECT" "0"`,
			`0] "MULTI"`, `0] "INCR" "n"`, `0] "PING"`, `0] "EXEC"`, `0] "GET" "n"`)
		waiter.Send("BLPOP q 0")
		sees(`0] "BLPOP" "q" "0"`)
		c.Send("RPUSH q x")
		waiter.Expect(`["q" "x"]`)
		sees(`0] "RPUSH" "q" "x"`)
		waiter.Send("ECHO done")
		sees(`0] "ECHO" "done"`)
		const script = `"EVAL" "return redis.call('PING')" "0"`
		c.Send("ECHO first", script, "MULTI", script, "EXEC")
		for _, line := range []string{`"ECHO" "first"`, script, `lua] "PING"`, `"MULTI"`, script, `lua] "PING"`, `"EXEC"`} {
			match(t, monitor.Next(), "* [0 *"+line)
		}
		monitor.Play(`
			GET k => -ERR Replica can't interact with the keyspace
			RESET => RESET
			GET n => "1"`)
	})
}

func TestLatency(t *testing.T) {
	t.Parallel()
	c := start(t, "")()
	c.Play(`
		LATENCY LATEST => []
		LATENCY DOCTOR => "Latency monitoring is disabled...
		CONFIG SET latency-monitor-threshold 1 => OK
		EVAL "local began = os.clock() while os.clock() - began < 0.003 do end" 0 => nil`)
	match(t, c.Do("LATENCY LATEST"), `[["command" *`)
	match(t, c.Do("LATENCY GRAPH command"), `"command - high * ms, low * ms (all time high * ms)\n---*#*`)
	c.Play(`
		CONFIG SET latency-monitor-threshold 0 => OK
		LATENCY RESET command => 1
		LATENCY HISTORY command => []
		LATENCY GRAPH command => -ERR No samples available for event 'command'
		GET none => nil
		GET none => nil
		CONFIG SET latency-tracking no => OK
		GET none => nil
		CONFIG SET latency-tracking yes => OK`)
	match(t, c.Do("LATENCY HISTOGRAM get nosuch"), `["get" ["calls" 2 "histogram_usec" [* 2]]]`)
	if stats := c.Do("INFO latencystats"); !regexp.MustCompile(`latency_percentiles_usec_eval:p50=\d{4,}\.\d{3},p99=`).MatchString(stats) {
		t.Fatalf("want a millisecond or more for EVAL in %s", stats)
	}
}

func TestInfoCountsWhatHappens(t *testing.T) {
	onBoth(t, func(t *testing.T, dial dialer) {
		c, subscriber, waiter := dial(), dial(), dial()
		subscriber.Play(`SUBSCRIBE news => ["subscribe" "news" 1]`)
		waiter.Send("BLPOP a b 0")
		awaitBlocked(c, 1)
		c.Play(`
			SET k v => OK
			INCR k => -ERR value...
			INCR => -ERR wrong number...`)
		for field, want := range map[string]int{"connected_clients": 3, "pubsub_channels": 1, "total_error_replies": 2} {
			if got := info(t, c, field); got != want {
				t.Errorf("%s is %d, want %d", field, got, want)
			}
		}
		match(t, c.Do("INFO commandstats errorstats"), `*cmdstat_incr:calls=1,usec=*,rejected_calls=1,failed_calls=1*errorstat_ERR:count=2\r*`)
	})
}

func TestSmallServerCommands(t *testing.T) {
	onBoth(t, func(t *testing.T, dial dialer) {
		c := dial()
		c.Play(`
			WAIT 0 0 => 0
			WAIT 1 10 => 0
			WAIT 1 -1 => -ERR timeout is negative
			CLUSTER INFO => -ERR This instance has cluster support disabled`)
		match(t, c.Do("ROLE"), `["master" * []]`)
		match(t, c.Do("LOLWUT"), `"*Redis ver. *`)
		seconds, _, _ := strings.Cut(strings.TrimPrefix(c.Do("TIME"), `["`), `"`)
		if at, err := time.ParseDuration(seconds + "s"); err != nil || time.Since(time.Unix(0, int64(at))).Abs() > time.Minute {
			t.Fatalf("TIME gives %s", seconds)
		}
	})
}
