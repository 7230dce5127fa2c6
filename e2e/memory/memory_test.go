package memory

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/tiercel-cache/tiercel/e2e/resptest"
	"github.com/tiercel-cache/tiercel/e2e/testenv"
)

const small = 64 * megabyte

func eachLimit(t *testing.T, body func(t *testing.T, limit, payload int)) {
	if !*full {
		body(t, small, 2*small)
		return
	}
	for _, limit := range []int{small, 512 * megabyte} {
		t.Run(strconv.Itoa(limit/megabyte), func(t *testing.T) { body(t, limit, 10*limit) })
	}
}

func startEvicting(t *testing.T, limit int, flags ...string) *process {
	p := start(t, limit, flags...)
	p.Play("CONFIG SET maxmemory-policy allkeys-lru => OK")
	return p
}

func TestAnIdleProcessIsSmall(t *testing.T) {
	p := start(t, 4<<30)
	eventually(t, "it is under 30 MB", func() bool { return p.status("VmRSS") < 30*megabyte })
}

func TestWritingPastTheLimit(t *testing.T) {
	for _, shape := range []struct {
		name  string
		sizes []int
	}{{"large", []int{100_000}}, {"tiny", []int{32}}, {"shifting", []int{32, 1000, 100_000, 100, 300_000, 8000, 200, 20_000}}} {
		sizes := shape.sizes
		t.Run(shape.name, func(t *testing.T) {
			eachLimit(t, func(t *testing.T, limit, payload int) {
				p := startEvicting(t, limit)
				for _, size := range sizes {
					if refusals := p.write(4, payload/len(sizes), setsOf(size)); refusals > 0 {
						t.Errorf("%d writes of %d bytes were refused", refusals, size)
					}
				}
				keys, _ := strconv.Atoi(p.Do("DBSIZE"))
				data := p.info("used_memory_dataset")
				if t.Logf("%d MB of data in %d keys", data/megabyte, keys); len(sizes) == 1 {
					data = keys * (keyBytes + sizes[0])
					t.Logf("%d MB of it are the keys and values themselves", data/megabyte)
				}
				if limit > small && data < limit/2 || data < limit/16 {
					t.Errorf("only %d bytes of data are held", data)
				}
			})
		})
	}
}

func TestCollectionsWithTheLogOn(t *testing.T) {
	eachLimit(t, func(t *testing.T, limit, payload int) {
		p, value := startEvicting(t, limit, "--persistence", "everysec"), strings.Repeat("v", 100)
		b := batchOf(func(i int) []string {
			n := strconv.Itoa(i)
			return [][]string{
				{"ZADD", "z" + serial, n, value + n}, {"HSET", "h" + serial, n, value}, {"RPUSH", "l" + serial, value},
				{"SADD", "s" + serial, value + n}, {"XADD", "x" + serial, "*", "f", value},
			}[i%5]
		})
		for range 4 {
			if refusals := p.write(4, payload/4, b); refusals > 0 {
				t.Errorf("%d writes were refused", refusals)
			}
			p.Do("BGSAVE")
		}
		keys := p.Do("DBSIZE")
		p.restart()
		if after := p.Do("DBSIZE"); after == "0" {
			t.Errorf("%s keys before a restart, and none after", keys)
		}
	})
}

func TestMemoryIsRefusedThenGivenBack(t *testing.T) {
	p := start(t, small)
	empty := p.status("RssAnon")
	if p.write(4, small, setsOf(200)) == 0 {
		t.Fatal("nothing was refused")
	}
	p.Play(`
		SET k v => -OOM command not allowed when used memory > 'maxmemory'.
		MULTI => OK
		GET k => QUEUED
		SET k v => -OOM ...
		EXEC => -EXECABORT Transaction discarded because of previous errors.
		EVAL "return redis.call('SET', 'k', 'v')" 0 => -OOM command not allowed ...
		EVAL "#!lua\nreturn 1" 0 => -OOM ...
		EVAL "#!lua flags=allow-oom\nreturn redis.call('SET', 'k', 'v')" 0 => OK
		GET k => "v"
		FLUSHALL => OK
		SET k v => OK`)
	eventually(t, "the memory is given back", func() bool { return p.status("RssAnon") <= empty+12*megabyte })
}

func TestALargeRequestIsRefusedWhenFull(t *testing.T) {
	p := start(t, small)
	p.write(4, small/2, setsOf(1000))
	size := p.largestValue(2)
	set := setOf("large", size)
	for _, request := range []string{set, string(pushOf(size).Buf)} {
		p.SendRaw("ECHO before\r\n" + request + "ECHO after\r\n")
		p.Expect(`"before"`, "-OOM command not allowed when used memory > 'maxmemory'.", `"after"`)
	}
	p.SendRaw("MULTI\r\nFLUSHALL\r\n" + set + "EXEC\r\n")
	p.Expect("OK", "QUEUED", "-OOM ...", "-EXECABORT ...")

	together := new(batch)
	together.add("SET", "large", strings.Repeat("v", size))
	if refusals := p.write(8, 0, together); refusals != 8 {
		t.Errorf("%d of 8 requests at once were refused", refusals)
	}
	p.Play("EXISTS large list => 0\nFLUSHALL => OK")
	eventually(t, "the request fits", func() bool { return p.write(1, 0, together) == 0 })
}

func TestHungryCommandsAreRefused(t *testing.T) {
	p := startEvicting(t, small)
	p.Play(`
		SETRANGE megabyte 1000000 x => 1000001
		EVAL "for i = 1, 300000 do redis.call('SADD', 'set', 'member:' .. i) end" 0 => nil
		SETRANGE s 500000000 x => -OOM ...
		SETBIT s 4000000000 1 => -OOM ...
		BITFIELD s SET u8 4000000000 1 => -OOM ...
		BF.RESERVE f 0.001 100000000 => -OOM ...
		SORT set ALPHA => -OOM ...
		ZUNIONSTORE z 2 set set => -OOM ...
		SRANDMEMBER set -16000000 => -OOM ...
		MGET` + strings.Repeat(" megabyte", 200) + ` => -OOM ...
		EVAL "local t = {} for i = 1, 1e9 do t[i] = 'x' .. i end" 0 => -ERR ...
		SCARD set => 300000
		STRLEN megabyte => 1000001
		CONFIG SET maxmemory-policy noeviction => OK
		EVAL "for i = 1, 1e9 do redis.call('SETRANGE', i, 5000, 'x') end" 0 => -OOM ...
		PING => PONG`)
}

func TestTheLargestValueThatIsAllowedFits(t *testing.T) {
	for _, limit := range []int{small, 128 * megabyte} {
		p := start(t, limit, "--persistence", "everysec")
		size := p.largestValue(2)
		p.SendRaw(setOf("large", size))
		p.Expect("OK")
		p.restart()
		p.Play("STRLEN large => " + strconv.Itoa(size) + "\nDEL large => 1")
		if p.write(1, 0, pushOf(size)) > 0 {
			t.Error("a request of many arguments was refused")
		}
	}
}

func TestAScriptMayLogMoreThanFitsInMemory(t *testing.T) {
	p := start(t, small, "--persistence", "everysec")
	p.Play(`EVAL "local v = string.rep('v', 1e5) for i = 1, 800 do redis.call('SET', i % 8, v) redis.call('INCR', 'n') end" 0 => nil`)
	p.restart()
	p.Play(`
		GET n => "800"
		DBSIZE => 9`)
}

func TestDataUnderARaisedLimitIsNotLost(t *testing.T) {
	p := start(t, small, "--persistence", "everysec")
	p.limit = 2 * small
	p.Play(`
		CONFIG SET maxmemory 128mb => OK
		SETRANGE large 49999999 x => 50000000
		SET last v => OK`)
	p.kill()
	refused := exec.CommandContext(t.Context(), binary, "--listen", p.Addr, "--admin", "off", "--max-memory", "64mb")
	refused.Dir = p.Dir
	if output, err := refused.CombinedOutput(); err == nil || !strings.Contains(string(output), "start again with a larger --max-memory") {
		t.Fatalf("got %v and %s", err, output)
	}
	p.restart()
	p.Play(`
		STRLEN large => 50000000
		GET last => "v"`)
}

func TestABlockedPopIsBoundedToo(t *testing.T) {
	p := start(t, small)
	p.write(1, small, batchOf(func(int) []string { return []string{"RPUSH", "source", strings.Repeat("v", 1000)} }))
	length, waiter := p.Do("LLEN source"), resptest.Dial(t, p.Addr)
	waiter.Send("BLMPOP 0 1 list LEFT COUNT 1000000")
	p.Await("INFO clients", "blocked_clients:1")
	p.Play("RENAME source list => OK")
	if reply := waiter.Next(); !strings.HasPrefix(reply, "-OOM ") || p.Do("LLEN list") != length {
		t.Errorf("got %.60s, and %s of %s elements are left", reply, p.Do("LLEN list"), length)
	}
}

func TestClientsShareTheLimit(t *testing.T) {
	p := startEvicting(t, small)
	p.write(4, small, setsOf(1000))
	p.write(48, small, setsOf(100_000))
	floodWithoutReading(t, p)
}

// floodWithoutReading has a hundred clients arrive at once, each to hold megabytes.
func floodWithoutReading(t *testing.T, p *process) {
	p.Play("SETRANGE big 200000 x => 200001")
	for i := range 100 {
		c := resptest.Dial(t, p.Addr)
		// Neither kind reads, and some are closed before they have sent it all.
		if i%2 == 0 {
			_, _ = fmt.Fprint(c, strings.Repeat("GET big\r\n", 500))
		} else {
			_, _ = fmt.Fprint(c, "*2\r\n$4\r\nECHO\r\n$8000000\r\n", strings.Repeat("x", 3_000_000))
		}
	}
	if p.Play("SET k v => OK"); p.info("used_memory_dataset") < megabyte {
		t.Error("the clients' buffers displaced all the data")
	}
}

func TestL1BeforeAnUpstream(t *testing.T) {
	upstream, config := testenv.StartRedis(t, testenv.Redis), filepath.Join(t.TempDir(), "config.yaml")
	if err := os.WriteFile(config, []byte("l1: {max_memory: 1gb}\npolicies: [{key: 'k*'}]"), 0o600); err != nil {
		t.Fatal(err)
	}
	p, value := start(t, small, "--config", config, "--upstream", "redis://"+upstream.Addr), strings.Repeat("v", 20_000)
	p.Await("SET k v", "OK")
	writes, reads := new(batch), new(batch)
	for i := range 1500 {
		writes.add("SET", "k"+strconv.Itoa(i), value)
		for range 10 { // often enough for L1 to want it
			reads.add("GET", "k"+strconv.Itoa(i))
		}
	}
	p.write(1, 0, writes)
	// L1 stands aside whenever the upstream's heartbeat is late.
	eventually(t, "L1 is filled", func() bool {
		p.write(1, 0, reads)
		return p.info("used_memory_l1") >= megabyte
	})
}

func TestLargeWritersAreSlowedByAnUpstream(t *testing.T) {
	upstream := testenv.StartRedis(t, testenv.Redis)
	p, direct := start(t, small, "--upstream", "redis://"+upstream.Addr), resptest.Dial(t, upstream.Addr)
	p.Await("SET k v", "OK")
	pipeline := func(commands, valueBytes int) *batch {
		b := new(batch)
		for range commands {
			b.add("SET", "k", strings.Repeat("v", valueBytes))
		}
		return b
	}
	for _, writers := range []struct {
		clients int
		each    *batch
	}{
		{40, pipeline(2, megabyte)}, {200, pipeline(6, 60_000)}, {100, pipeline(300, 2000)},
		{4, pipeline(2, p.largestValue(3))}, {4, pushOf(p.largestValue(3))},
	} {
		direct.Play("CLIENT PAUSE 100 WRITE => OK")
		p.write(writers.clients, 0, writers.each)
	}
}

func TestAFlushMakesRoomAtOnceAfterTheRoomHasShrunk(t *testing.T) {
	p := start(t, small+8*megabyte)
	p.write(1, small, setsOf(200))
	p.Send(fmt.Sprint("CONFIG SET maxmemory ", small), "FLUSHALL", "SET k v")
	p.Expect("OK", "OK", "OK")
}
