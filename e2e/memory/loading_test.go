package memory

import (
	"fmt"
	"strconv"
	"strings"
	"testing"
)

// A shape is one kind of data. Its first commands run once, and the others until memory is full.
type shape struct {
	first func(p *process)
	each  func(i int) []string
	// always is for those that run without -full.
	always bool
}

func filler(i int) []string {
	return []string{"SET", fmt.Sprint("filler", i), strings.Repeat("v", 8000)}
}

// long sends a command with a long text in place of "*long*". Its key is the last in a snapshot, when memory is fullest.
func long(args ...string) func(*process) {
	return func(p *process) {
		b := new(batch)
		b.Array(len(args))
		for _, arg := range args {
			b.Text(strings.Replace(arg, "*long*", strings.Repeat("v", 20*megabyte), 1))
		}
		p.Play("SELECT 15 => OK")
		p.SendRaw(string(b.Buf))
		if reply := p.Next(); strings.HasPrefix(reply, "-") {
			p.t.Fatal(reply)
		}
		p.Play("SELECT 0 => OK")
	}
}

func words(format string) func(int) []string {
	return func(i int) []string { return strings.Fields(fmt.Sprintf(format, i, uint32(i)*2654435761)) }
}

var shapes = map[string]shape{
	"pending entries": {always: true, first: func(p *process) { p.Play("XGROUP CREATE s g 0 MKSTREAM => OK") }, each: func(i int) []string {
		if i%100 == 99 {
			return strings.Fields(fmt.Sprintf("XREADGROUP GROUP g c%d STREAMS s >", i%7))
		}
		return []string{"XADD", "s", "*", "f", "v"}
	}},
	"streams":               {each: words("XADD s%d * f %d")},
	"a stream":              {each: words("XADD s * %d %d")},
	"strings":               {each: words("SET k%d %d EX 9999")},
	"a hash":                {each: words("HSET h %d %d")},
	"expiring hash":         {each: words("HSETEX h EX 9999 FIELDS 1 %d %d")},
	"hashes":                {each: words("HSETEX h%d EX 9999 FIELDS 1 f %d")},
	"a set":                 {each: words("SADD s a%d %d")},
	"a sorted set":          {each: words("ZADD z %[1]d %[1]d-%[2]d")},
	"a list":                {each: words("RPUSH l element-%d element-%d")},
	"filters":               {each: words("BF.ADD b%d %d")},
	"a long member":         {always: true, first: long("ZADD", "z", "1", "*long*"), each: filler},
	"a long field":          {first: long("HSET", "h", "*long*", "v"), each: filler},
	"a long value":          {first: long("HSET", "h", "f", "*long*"), each: filler},
	"a long element":        {first: long("RPUSH", "l", "*long*"), each: filler},
	"a long entry":          {first: long("XADD", "s", "*", "f", "*long*"), each: filler},
	"a long key":            {first: long("SET", "*long*", "v"), each: filler},
	"a long name":           {first: long("XADD", "s", "*", "*long*", "v"), each: filler},
	"a long tag":            {first: long("SADD", "s", "*long*"), each: filler},
	"a hash's long key":     {first: long("HSET", "*long*", "f", "v"), each: filler},
	"a long expiring field": {first: long("HSETEX", "h", "EX", "9999", "FIELDS", "1", "*long*", "v"), each: filler},
	"consumers":             {first: func(p *process) { p.Play("XGROUP CREATE s g 0 MKSTREAM => OK") }, each: words("XGROUP CREATECONSUMER s g %d-%d")},
	"groups":                {each: words("XGROUP CREATE s %d-%d 0 MKSTREAM")},
}

// fill repeats a command until memory is full, and counts those that have succeeded.
func (p *process) fill(command func(i int) []string) (writes int) {
	for i, full := 0, false; !full; {
		b, first := new(batch), i
		for ; b.Len() < 32<<10; i++ {
			b.add(command(i)...)
		}
		p.SendRaw(string(b.Buf))
		for range i - first {
			reply := p.ReadRaw()
			full = full || strings.HasPrefix(reply, "-OOM")
			if reply[0] == '-' && !full {
				p.t.Fatal(reply)
			} else if !full {
				writes++
			}
		}
	}
	return writes
}

func TestWhatFittedLoadsWithinTheLimit(t *testing.T) {
	for name, s := range shapes {
		if !s.always && !*full {
			continue
		}
		t.Run(name, func(t *testing.T) {
			p := start(t, 128*megabyte, "--persistence", "everysec", "--dir", ".")
			p.Play("CONFIG SET auto-aof-rewrite-percentage 0 => OK")
			if s.first != nil {
				s.first(p)
			}
			p.fill(s.each)
			want := p.Do("DBSIZE")
			p.restart() // from the log
			p.Play("DBSIZE => " + want + "\nSAVE => OK")
			p.restart()
			p.Play("DBSIZE => " + want)
		})
	}
}

func TestALargeWriteToAFullCacheIsLoggedAndReplayedWithinTheLimit(t *testing.T) {
	const limit = 256 * megabyte
	fillers := batchOf(func(i int) []string {
		return []string{"SET", serial + strconv.Itoa(i), strings.Repeat("v", valueBytes)}
	})
	for _, isKey := range []bool{false, true} {
		p := startEvicting(t, limit, "--persistence", "everysec", "--dir", ".")
		p.Play("CONFIG SET auto-aof-rewrite-percentage 0 => OK")
		p.write(1, limit, fillers)
		key, valueBytes := "k", p.largestValue(2)*9/10
		if isKey {
			key, valueBytes = strings.Repeat("k", valueBytes), 1
		}
		p.SendRaw(setOf(key, valueBytes))
		p.Expect("OK")
		p.Play("SET last 1 => OK")
		p.restart()
		p.Play("EXISTS last => 1\nCONFIG SET maxmemory-policy allkeys-lru => OK")
		p.write(1, limit, fillers) // which evicts it
		p.kill()
	}
}

// Consumers lie on the Go heap, so each collection takes long and a snapshot or scripts can outrun it.
func TestGarbageBesideALargeHeap(t *testing.T) {
	p, consumers := start(t, 96*megabyte, "--persistence", "everysec"), shapes["consumers"]
	consumers.first(p)
	p.fill(consumers.each)
	p.Play("SAVE => OK")
	for range 40 {
		p.Play(`EVAL "local t = {} for i = 1, 2000 do t[i] = string.rep(i, 50) end return #t" 0 => 2000`)
	}
}
