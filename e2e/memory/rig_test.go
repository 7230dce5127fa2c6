package memory

import (
	"bufio"
	"bytes"
	"flag"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tiercel-cache/tiercel/e2e/build"
	"github.com/tiercel-cache/tiercel/e2e/resptest"
	"github.com/tiercel-cache/tiercel/e2e/testenv"
	"github.com/tiercel-cache/tiercel/internal/memory"
	"github.com/tiercel-cache/tiercel/internal/resp"
)

const megabyte = 1 << 20

var full = flag.Bool("full", false, "write each limit ten times over, and try 512 MB too")

var binary string

func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "tiercel-memory")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(dir)
	if binary, err = build.Tiercel(filepath.Join(dir, "tiercel"), false); err != nil {
		panic(err)
	}
	m.Run()
}

// A process is a Tiercel whose peak of resident memory is checked when its test ends.
type process struct {
	*testenv.Server
	*resptest.Client
	t       *testing.T
	limit   int
	running bool
}

func start(t *testing.T, limit int, flags ...string) *process {
	return startBinary(t, binary, limit, flags...)
}

func startBinary(t *testing.T, binary string, limit int, flags ...string) *process {
	if runtime.GOOS != "linux" {
		t.Skip("the peak of resident memory is read from /proc")
	}
	if !slices.Contains(flags, "--upstream") {
		flags = append([]string{"--persistence", "none"}, flags...)
	}
	p := &process{t: t, limit: limit}
	p.Server = testenv.Start(t, testenv.Spec{Command: func(s *testenv.Server) []string {
		return append([]string{binary, "--listen", s.Addr, "--admin", "off", "--max-memory", strconv.Itoa(p.limit)}, flags...)
	}, Ready: regexp.MustCompile("msg=serving")})
	p.connect()
	return p
}

func (p *process) connect() {
	p.Client, p.running = resptest.Dial(p.t, p.Addr), true
	p.t.Cleanup(p.kill)
}

func (p *process) kill() {
	if p.running {
		p.running = false
		p.checkPeak()
		p.Kill()
	}
}

func (p *process) restart() {
	p.kill()
	p.Restart()
	p.connect()
}

// largestValue leaves room for the rest of a SET in the limit on a request, which is a part of the clients' share.
func (p *process) largestValue(parts int) int { return int(memory.Usable(int64(p.limit)))/2/parts - 64 }

// pushOf returns one request of many arguments, whose size cannot be known from its start.
func pushOf(bytes int) *batch {
	const element, frame = 10_000, 16
	b := new(batch)
	b.add(append([]string{"RPUSH", "list"}, slices.Repeat([]string{strings.Repeat("v", element)}, bytes/(element+frame))...)...)
	return b
}

func setOf(key string, valueBytes int) string {
	b := new(batch)
	b.add("SET", key, strings.Repeat("v", valueBytes))
	return string(b.Buf)
}

func (p *process) checkPeak() {
	peak := p.status("VmHWM")
	if p.t.Logf("peak %.1f of %d MB", float64(peak)/megabyte, p.limit/megabyte); peak > p.limit {
		p.t.Errorf("the process had %d bytes resident, over its limit of %d", peak, p.limit)
	}
}

func numberAfter(t *testing.T, text, name string) int {
	t.Helper()
	found := regexp.MustCompile(name + `:\s*(\d+)`).FindStringSubmatch(text)
	if found == nil {
		t.Fatalf("no %s in %s", name, text)
	}
	n, _ := strconv.Atoi(found[1])
	return n
}

func (p *process) status(name string) (bytes int) {
	text, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.PID()))
	if err != nil {
		p.t.Fatalf("%v\n%s", err, p.Log())
	}
	return numberAfter(p.t, string(text), name) << 10
}

func (p *process) info(name string) int { return numberAfter(p.t, p.Do("INFO"), name) }

// A batch is a pipeline that can be sent again and again, since each # in it becomes a new number.
type batch struct {
	resp.Writer
	payload int // the bytes of its keys and values
}

const serial = "######"

func (b *batch) add(args ...string) {
	b.Array(len(args))
	for i, arg := range args {
		if b.Text(arg); i > 0 {
			b.payload += len(arg)
		}
	}
}

func batchOf(command func(i int) []string) *batch {
	b := new(batch)
	for i := 0; b.Len() < 64<<10; i++ {
		b.add(command(i)...)
	}
	return b
}

const keyBytes = 12

func setsOf(valueBytes int) *batch {
	value := strings.Repeat("v", valueBytes)
	return batchOf(func(i int) []string { return []string{"SET", fmt.Sprintf("k%s:%04d", serial, i), value} })
}

var serials struct {
	sync.Mutex
	last int
}

func nextSerial() string {
	serials.Lock()
	defer serials.Unlock()
	serials.last++
	return fmt.Sprintf("%06x", serials.last)
}

// write has several clients send so many bytes of keys and values, and counts the OOM errors.
// Any other error fails the test.
func (p *process) write(clients, payload int, b *batch) (refusals int) {
	var writers sync.WaitGroup
	counts := make([]int, clients)
	for i := range counts {
		writers.Go(func() {
			var err error
			if counts[i], err = send(p.Addr, b, 1+payload/clients/b.payload); err != nil {
				p.t.Errorf("%v\n%s", err, p.Log())
			}
		})
	}
	writers.Wait()
	for _, count := range counts {
		refusals += count
	}
	return refusals
}

func send(addr string, b *batch, times int) (refusals int, err error) {
	conn, err := net.Dial("tcp", addr)
	if err != nil {
		return 0, err
	}
	defer conn.Close()
	const last = "+PONG\r\n"
	parts, replies := bytes.Split(append(bytes.Clone(b.Buf), "PING\r\n"...), []byte(serial)), bufio.NewReaderSize(conn, 64<<10)
	for range times {
		if _, err := conn.Write(bytes.Join(parts, []byte(nextSerial()))); err != nil {
			return refusals, err
		}
		for line := []byte(nil); string(line) != last; {
			switch line, err = replies.ReadSlice('\n'); {
			case err != nil:
				return refusals, err
			case bytes.HasPrefix(line, []byte("-OOM ")):
				refusals++
			case line[0] == '-':
				return refusals, fmt.Errorf("got %s", line)
			}
		}
	}
	return refusals, nil
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}
