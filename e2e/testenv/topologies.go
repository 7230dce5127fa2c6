package testenv

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
)

// quickReplication spares the wait for further replicas before a full sync.
var quickReplication = []string{"--repl-diskless-sync-delay", "0"}

// Try sends one command on a new connection, and returns its reply as text.
func (r *RedisServer) Try(command ...string) (string, error) {
	client := redis.NewClient(&redis.Options{Addr: r.Addr, Protocol: 2, MaxRetries: -1, DisableIdentity: true, ReadTimeout: patience})
	defer client.Close()
	args := make([]any, len(command))
	for i, word := range command {
		args[i] = word
	}
	reply, err := client.Do(context.Background(), args...).Result()
	return fmt.Sprint(reply), err
}

// Do is Try for a command that must succeed.
func (r *RedisServer) Do(command ...string) string {
	r.t.Helper()
	reply, err := r.Try(command...)
	if err != nil {
		r.t.Fatalf("testenv: %s on %s: %v", command, r.Addr, err)
	}
	return reply
}

// Await repeats a command until its reply contains want.
func (r *RedisServer) Await(want string, command ...string) {
	r.t.Helper()
	await(r.t, fmt.Sprintf("%s on %s to give %q", command, r.Addr, want), func() bool {
		reply, _ := r.Try(command...)
		return strings.Contains(reply, want)
	})
}

func await(t T, what string, done func() bool) {
	t.Helper()
	for end := time.Now().Add(patience); !done(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(end) {
			t.Fatalf("testenv: waited %v for %s", patience, what)
		}
	}
}

// Follow makes the server a replica of another, and waits until it has that one's data.
func (r *RedisServer) Follow(primary *RedisServer) {
	r.t.Helper()
	r.Do("REPLICAOF", "127.0.0.1", strconv.Itoa(primary.Port))
	r.awaitSync(primary)
}

func (r *RedisServer) awaitSync(primary *RedisServer) {
	r.t.Helper()
	r.Await("master_link_status:up", "INFO", "replication")
	primary.Await(fmt.Sprintf("port=%d,state=online", r.Port), "INFO", "replication")
}

// Pair is a primary and its replica.
type Pair struct{ Primary, Replica *RedisServer }

func (p *Pair) swap() { p.Primary, p.Replica = p.Replica, p.Primary }

// StartPair starts two servers with the given flags.
func StartPair(t T, flavor Flavor, flags ...string) *Pair {
	t.Helper()
	flags = slices.Concat(quickReplication, flags)
	p := &Pair{StartRedis(t, flavor, flags...), StartRedis(t, flavor, flags...)}
	p.Replica.Follow(p.Primary)
	return p
}

// Promote makes the replica the primary and the primary its replica, with all connections left open.
func (p *Pair) Promote() {
	p.Primary.t.Helper()
	p.Replica.Do("REPLICAOF", "NO", "ONE")
	p.swap()
	p.Replica.Follow(p.Primary)
}

// Sentinels is a Pair and three Sentinels that watch it.
type Sentinels struct {
	*Pair
	Watchers []*RedisServer
}

const sentinelService = "cache"

// StartSentinels starts them all. They fail over only when told to.
func StartSentinels(t T, flavor Flavor, flags ...string) *Sentinels {
	t.Helper()
	s, program := &Sentinels{Pair: StartPair(t, flavor, flags...)}, flavor.Program(t, serverPrograms[flavor])
	settings := fmt.Sprintf("sentinel monitor %[1]s 127.0.0.1 %[2]d 2\nsentinel down-after-milliseconds %[1]s 60000\nsentinel failover-timeout %[1]s 10000\n",
		sentinelService, s.Primary.Port)
	for range 3 {
		s.Watchers = append(s.Watchers, &RedisServer{Flavor: flavor, Server: Start(t, Spec{
			Prepare: func(dir string) error {
				return os.WriteFile(filepath.Join(dir, "sentinel.conf"), []byte(settings), 0o600)
			},
			Command: func(s *Server) []string {
				return []string{program, "sentinel.conf", "--sentinel", "--bind", "127.0.0.1", "--port", strconv.Itoa(s.Port)}
			},
			Ready: redisReady,
		})})
	}
	return s
}

// URL returns the redis+sentinel:// address.
func (s *Sentinels) URL() string {
	var addrs []string
	for _, w := range s.Watchers {
		addrs = append(addrs, w.Addr)
	}
	return "redis+sentinel://" + strings.Join(addrs, ",") + "/" + sentinelService
}

// Failover has the first Sentinel promote the replica. The old primary stays one until Rejoin.
func (s *Sentinels) Failover() {
	leader := s.Watchers[0]
	leader.t.Helper()
	leader.Await("OK", "SENTINEL", "FAILOVER", sentinelService)
	leader.Await(strconv.Itoa(s.Replica.Port), "SENTINEL", "GET-MASTER-ADDR-BY-NAME", sentinelService)
	s.swap()
}

// Rejoin makes the old primary a replica, as the Sentinels would after some seconds.
func (s *Sentinels) Rejoin() {
	s.Primary.t.Helper()
	s.Replica.Follow(s.Primary)
}

// Cluster is three shards, each with a third of the slots to begin with.
type Cluster struct {
	// Shards have no Replica until their first Failover.
	Shards []*Pair
	start  func() *RedisServer
}

const clusterSlots = 16384

// StartCluster starts three primaries with the given flags, and waits until they serve.
func StartCluster(t T, flavor Flavor, flags ...string) *Cluster {
	t.Helper()
	const shards = 3
	// Nodes gossip every half timeout, but a busy machine must not look like a failure.
	flags = slices.Concat(quickReplication, []string{"--cluster-enabled", "yes", "--cluster-node-timeout", "10000"}, flags)
	c := &Cluster{start: func() *RedisServer { return StartRedis(t, flavor, flags...) }}
	for i := range shards {
		node, assignment := c.start(), []string{"CLUSTER", "ADDSLOTS"}
		for slot := i * clusterSlots / shards; slot < (i+1)*clusterSlots/shards; slot++ {
			assignment = append(assignment, strconv.Itoa(slot))
		}
		node.Do(assignment...)
		node.Do("CLUSTER", "SET-CONFIG-EPOCH", strconv.Itoa(i+1))
		c.introduce(node)
		c.Shards = append(c.Shards, &Pair{Primary: node})
	}
	for _, shard := range c.Shards {
		shard.Primary.Await("cluster_state:ok", "CLUSTER", "INFO")
	}
	return c
}

func (c *Cluster) introduce(node *RedisServer) {
	for _, shard := range c.Shards {
		node.Do("CLUSTER", "MEET", "127.0.0.1", strconv.Itoa(shard.Primary.Port))
	}
}

// URL returns the redis:// address of one node.
func (c *Cluster) URL() string { return c.Shards[0].Primary.URL() }

// AddReplica gives a shard a replica, unless it has one.
func (c *Cluster) AddReplica(shard *Pair) {
	shard.Primary.t.Helper()
	if shard.Replica != nil {
		return
	}
	replica, id := c.start(), shard.Primary.Do("CLUSTER", "MYID")
	c.introduce(replica)
	replica.Await("OK", "CLUSTER", "REPLICATE", id)
	replica.awaitSync(shard.Primary)
	for _, other := range c.Shards {
		other.Primary.Await(replica.Addr, "CLUSTER", "REPLICAS", id)
	}
	shard.Replica = replica
}

// Failover promotes a shard's replica. With "TAKEOVER" that does not wait for the primary's last writes.
func (c *Cluster) Failover(shard *Pair, options ...string) {
	shard.Primary.t.Helper()
	c.AddReplica(shard)
	shard.Replica.Do(append([]string{"CLUSTER", "FAILOVER"}, options...)...)
	shard.Replica.Await("role:master", "INFO", "replication")
	shard.swap()
	shard.Replica.awaitSync(shard.Primary)
}

// ShardOf returns the shard that serves a key, and the key's slot.
func (c *Cluster) ShardOf(key string) (owner *Pair, slot int) {
	first := c.Shards[0].Primary
	first.t.Helper()
	slot, _ = strconv.Atoi(first.Do("CLUSTER", "KEYSLOT", key))
	await(first.t, "a shard to serve "+key, func() bool {
		i := slices.IndexFunc(c.Shards, func(shard *Pair) bool {
			_, err := shard.Primary.Try("EXISTS", key)
			return err == nil
		})
		owner = c.Shards[max(i, 0)]
		return i >= 0
	})
	return owner, slot
}

// MoveSlot reshards the slot of a key to the next shard. It calls halfway, if set, when the
// keys have moved and the slot has not, so that they are answered with ASK.
func (c *Cluster) MoveSlot(key string, halfway func()) {
	owner, number := c.ShardOf(key)
	from, to, slot := owner.Primary, c.Shards[(slices.Index(c.Shards, owner)+1)%len(c.Shards)].Primary, strconv.Itoa(number)
	from.t.Helper()
	target := to.Do("CLUSTER", "MYID")
	to.Await("OK", "CLUSTER", "SETSLOT", slot, "IMPORTING", from.Do("CLUSTER", "MYID"))
	from.Await("OK", "CLUSTER", "SETSLOT", slot, "MIGRATING", target)
	for keys := []string{key}; len(keys) > 0; {
		keys = strings.Fields(strings.Trim(from.Do("CLUSTER", "GETKEYSINSLOT", slot, "1"), "[]"))
		for _, key := range keys {
			from.Do("MIGRATE", "127.0.0.1", strconv.Itoa(to.Port), key, "0", "60000", "REPLACE")
		}
	}
	if halfway != nil {
		halfway()
	}
	to.Do("CLUSTER", "SETSLOT", slot, "NODE", target)
	for _, shard := range c.Shards {
		shard.Primary.Await("OK", "CLUSTER", "SETSLOT", slot, "NODE", target)
	}
}
