package restart

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/tiercel-cache/tiercel/app"
	"github.com/tiercel-cache/tiercel/app/apptest"
	"github.com/tiercel-cache/tiercel/e2e/testenv"
)

var restarts = flag.Int("restarts", 12, "how often to stop and start Tiercel in each mode")

const workersPerQueue = 20

// A queue is one kind of blocking pop. In its commands JOB is a job's name.
type queue struct {
	push, pop string
	// left lists the jobs that no worker has been given.
	left string
}

var queues = []queue{
	{"LPUSH a JOB", "BRPOP a 1", "LRANGE a 0 -1"},
	{"RPUSH b JOB", "BLPOP b 0", "LRANGE b 0 -1"},
	{"RPUSH c JOB", "BLMPOP 0 1 c LEFT COUNT 2", "LRANGE c 0 -1"},
	{"RPUSH d JOB", "BLMOVE d taken LEFT RIGHT 0", "LRANGE d 0 -1"},
	{"LPUSH e JOB", "BRPOPLPUSH e taken 0", "LRANGE e 0 -1"},
	{"ZADD f 0 JOB", "BZPOPMIN f 0", "ZRANGE f 0 -1"},
	{"ZADD g 0 JOB", "BZPOPMAX g 1", "ZRANGE g 0 -1"},
	{"ZADD h 0 JOB", "BZMPOP 0 1 h MIN COUNT 2", "ZRANGE h 0 -1"},
	{"XADD i * name JOB", "XREADGROUP GROUP workers w COUNT 2 BLOCK 0 NOACK STREAMS i >", "XREADGROUP GROUP workers w STREAMS i >"},
}

var jobName = regexp.MustCompile(`job-\d+`)

// jobs records what became of each job.
type jobs struct {
	last, delivered atomic.Int64

	mu     sync.Mutex
	pushed map[string]string // the pop that should find it
	found  map[string]int
}

func (j *jobs) find(reply any) int64 {
	names := jobName.FindAllString(fmt.Sprint(reply), -1)
	j.mu.Lock()
	defer j.mu.Unlock()
	for _, name := range names {
		j.found[name]++
	}
	return int64(len(names))
}

func (j *jobs) produce(ctx context.Context, client *redis.Client, q queue) {
	for ctx.Err() == nil {
		name := fmt.Sprint("job-", j.last.Add(1))
		if do(client, strings.Replace(q.push, "JOB", name, 1)).Err() != nil {
			return
		}
		j.mu.Lock()
		j.pushed[name] = q.pop
		j.mu.Unlock()
	}
}

// work pops until its connection is closed.
func (j *jobs) work(t *testing.T, client *redis.Client, q queue) {
	for {
		reply, err := do(client, q.pop).Result()
		var refusal redis.Error
		switch {
		case err == nil:
			j.delivered.Add(j.find(reply))
		case errors.Is(err, redis.Nil):
		case errors.As(err, &refusal):
			t.Errorf("%s: %v", q.pop, err)
			return
		default:
			return
		}
	}
}

func connect(addr string) *redis.Client {
	return redis.NewClient(&redis.Options{Addr: addr, Protocol: 2, DisableIdentity: true, MaxRetries: -1, DialerRetries: 1, ReadTimeout: -1, PoolSize: 1000})
}

func do(client *redis.Client, line string) *redis.Cmd {
	var args []any
	for word := range strings.FieldsSeq(line) {
		args = append(args, word)
	}
	return client.Do(context.Background(), args...)
}

func TestMain(m *testing.M) {
	app.FinishPatience = time.Minute // a slow machine must not look like a client that does not read
	redis.SetLogger(silent{})
	m.Run()
}

type silent struct{}

func (silent) Printf(context.Context, string, ...any) {}

func TestGracefulRestartsLoseNoJob(t *testing.T) {
	t.Run("embedded", func(t *testing.T) { restartUnderWorkers(t, "engine: {dir: "+t.TempDir()+"}", "") })
	t.Run("upstream", func(t *testing.T) {
		server := testenv.StartRedis(t, testenv.Valkey)
		restartUnderWorkers(t, "upstream: {timeout: 1m, url: "+server.URL()+"}", server.Addr)
	})
}

// With an upstream the jobs are pushed there, as by other pods, so they keep coming while Tiercel stops.
func restartUnderWorkers(t *testing.T, settings, upstream string) {
	j, random := &jobs{pushed: map[string]string{}, found: map[string]int{}}, rand.New(rand.NewPCG(1, 1))
	for round := range *restarts {
		running := apptest.Start(t, settings)
		workers, producers := connect(running.Addr), connect(running.Addr)
		if upstream != "" {
			producers.Close()
			producers = connect(upstream)
		}
		if err := do(producers, "XGROUP CREATE i workers 0 MKSTREAM").Err(); round == 0 && err != nil {
			t.Fatal(err)
		}
		ctx, stopProducing := context.WithCancel(t.Context())
		var clients sync.WaitGroup
		for _, q := range queues {
			for range workersPerQueue {
				clients.Go(func() { j.work(t, workers, q) })
			}
		}
		await(t, "the workers to wait", func() bool {
			info, _ := do(workers, "INFO clients").Text()
			return strings.Contains(info, fmt.Sprintf("blocked_clients:%d\r", len(queues)*workersPerQueue))
		})
		for _, q := range queues {
			clients.Go(func() { j.produce(ctx, producers, q) })
		}
		enough := j.delivered.Load() + 50 + random.Int64N(200)
		await(t, "jobs to be delivered", func() bool { return j.delivered.Load() >= enough })
		if err := running.Shutdown(); err != nil {
			t.Fatal(err)
		}
		stopProducing()
		clients.Wait()
		workers.Close()
		producers.Close()
	}

	client := connect(apptest.Start(t, settings).Addr)
	defer client.Close()
	for _, q := range queues {
		j.find(do(client, q.left).Val())
	}
	lost := map[string]int{}
	for name, pop := range j.pushed {
		if j.found[name] == 0 {
			lost[pop]++
		} else if j.found[name] > 1 {
			t.Errorf("%s was found %d times", name, j.found[name])
		}
	}
	if len(lost) > 0 {
		t.Errorf("jobs were lost: %v", lost)
	}
	t.Logf("%d restarts, %d jobs pushed, %d delivered", *restarts, len(j.pushed), j.delivered.Load())
}

func await(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("still waiting for", what)
		}
	}
}
