package wire

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"

	"github.com/tiercel-cache/tiercel/internal/resp"
	"github.com/tiercel-cache/tiercel/internal/setting"
)

const (
	outputLimitSetting = "client-output-buffer-limit"
	// SmallestLimit is the least that a limit on input can be, and is that of a client that has yet to log in.
	SmallestLimit = 1 << 20
	// unauthenticatedOutput replaces Limits.outputQueue for a client that has yet to log in.
	unauthenticatedOutput = 256 << 10
	// argumentBytes is what an argument counts for against the limit on input, for its place in a slice.
	argumentBytes = 64
	// reservedFiles are kept from clients, for logs, snapshots and connections to other servers.
	reservedFiles = 64
)

// Limits bound what clients may cost. 0 is no limit.
type Limits struct {
	clients, idleSeconds, keepAliveSeconds atomic.Int64
	bulk, input                            atomic.Int64 // of one argument, and of all that a client has yet to run
	buffers                                atomic.Int64 // of all clients together
	output                                 atomic.Pointer[outputLimits]
	// Past this many bytes of unsent replies a client's requests are still read, but wait to run.
	outputQueue int64
	// defaultInput is what input began as.
	defaultInput int64
}

// A client is closed when its unsent output reaches hard, or has stayed at soft for softSeconds.
type outputLimit struct{ hard, soft, softSeconds int64 }

type outputLimits [3]outputLimit

const (
	normalClass = iota
	replicaClass
	subscriberClass
)

var classNames = []string{normalClass: "normal", replicaClass: "slave", subscriberClass: "pubsub"}

// fit sets Redis's defaults, or less where the memory for clients, if not 0, would not hold them.
func (l *Limits) fit(memory int64, relays bool) {
	l.buffers.Store(memory)
	if memory == 0 {
		memory = math.MaxInt64
	}
	// A request is held one and a half times while its buffer grows, and twice on its way to an upstream.
	input := memory / 2
	if relays {
		input = memory / 3
	}
	input = max(SmallestLimit, min(1<<30, input))
	l.input.Store(input)
	l.defaultInput = input
	l.bulk.Store(min(resp.MaxBulk, input))
	l.clients.Store(max(1, min(10_000, memory/connectionBytes, openFileLimit()-reservedFiles)))
	l.keepAliveSeconds.Store(300)
	l.outputQueue = min(64<<20, memory/4)
	l.output.Store(&outputLimits{
		replicaClass:    {256 << 20, 64 << 20, 60},
		subscriberClass: {min(32<<20, memory/2), min(8<<20, memory/8), 60},
	})
}

func openFileLimit() int64 {
	var limit syscall.Rlimit
	if syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit) != nil {
		return math.MaxInt32
	}
	return int64(min(limit.Cur, math.MaxInt32))
}

// MaxClients is how many connections may be open.
func (l *Limits) MaxClients() int64 { return l.clients.Load() }

// Apply gives a parser the limits in force.
func (l *Limits) Apply(p *resp.Parser) {
	p.MaxBulk, p.MaxArgs = l.bulk.Load(), l.input.Load()/argumentBytes
}

// Settings is their part of CONFIG.
func (l *Limits) Settings() []setting.Setting {
	return []setting.Setting{
		setting.Int("maxclients", &l.clients, 1, math.MaxUint32).Checked(func(text string) error {
			if n, _ := resp.ParseInt([]byte(text)); n > openFileLimit()-reservedFiles {
				return fmt.Errorf("The operating system is not able to handle the specified number of clients, try with %d", //nolint:staticcheck // Redis's words
					openFileLimit()-reservedFiles)
			}
			return nil
		}),
		setting.Int("timeout", &l.idleSeconds, 0, math.MaxInt32),
		setting.Int("tcp-keepalive", &l.keepAliveSeconds, 0, math.MaxInt32),
		setting.Size("proto-max-bulk-len", &l.bulk, SmallestLimit, resp.MaxBulk),
		setting.Size("client-query-buffer-limit", &l.input, SmallestLimit, math.MaxInt64),
		setting.Size("maxmemory-clients", &l.buffers, 0, math.MaxInt64),
		{Name: outputLimitSetting, Get: l.showOutput, Parse: l.parseOutput},
	}
}

func (l *Limits) showOutput() string {
	var classes []string
	for class, limit := range l.output.Load() {
		classes = append(classes, fmt.Sprint(classNames[class], " ", limit.hard, limit.soft, limit.softSeconds))
	}
	return strings.Join(classes, " ")
}

//nolint:staticcheck,revive // the errors are Redis's words
func (l *Limits) parseOutput(text string) (apply func(), err error) {
	words, changed := strings.Fields(strings.ToLower(text)), *l.output.Load()
	if len(words)%4 != 0 {
		return nil, errors.New("Wrong number of arguments in buffer limit configuration.")
	}
	for words := range slices.Chunk(words, 4) {
		class := slices.Index(classNames, words[0])
		if words[0] == "replica" {
			class = replicaClass
		}
		if class < 0 {
			return nil, errors.New("Invalid client class specified in buffer limit configuration.")
		}
		hard, hardErr := setting.ParseSize(words[1])
		soft, softErr := setting.ParseSize(words[2])
		seconds, ok := resp.ParseInt([]byte(words[3]))
		if hardErr != nil || softErr != nil || !ok || seconds < 0 {
			return nil, errors.New("Error in hard, soft or soft_seconds setting in buffer limit configuration.")
		}
		changed[class] = outputLimit{hard, soft, seconds}
	}
	return func() { l.output.Store(&changed) }, nil
}
