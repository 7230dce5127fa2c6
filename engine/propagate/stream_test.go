package propagate

import (
	"bytes"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tiercel-cache/tiercel/engine/cmd"
	"github.com/tiercel-cache/tiercel/engine/cmd/generic"
	"github.com/tiercel-cache/tiercel/engine/cmd/hash"
	"github.com/tiercel-cache/tiercel/engine/cmd/hll"
	"github.com/tiercel-cache/tiercel/engine/cmd/set"
	stringcmd "github.com/tiercel-cache/tiercel/engine/cmd/string"
	"github.com/tiercel-cache/tiercel/engine/ds/hashtable"
	"github.com/tiercel-cache/tiercel/engine/keyspace"
	"github.com/tiercel-cache/tiercel/internal/cache"
	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/resp"
	"github.com/tiercel-cache/tiercel/internal/store"
)

// A node is a keyspace with its stream, and the least of an engine that runs commands on it.
type node struct {
	t      *testing.T
	ks     *keyspace.Keyspace
	stream *Stream
	tx     keyspace.Tx
}

func newNode(t *testing.T) *node {
	n := &node{t: t, ks: keyspace.New(keyspace.Options{Clock: func() time.Time { return time.UnixMilli(0) }})}
	t.Cleanup(n.ks.Arena.Close)
	n.ks.SetNow(1000)
	n.tx = keyspace.Tx{Keyspace: n.ks, DB: n.ks.DBs[0], Client: new(store.Client), Out: new(resp.Writer)}
	n.stream = New(n.ks, cmd.NewTable(generic.Commands, stringcmd.Commands, hash.Commands, set.Commands, hll.Commands,
		cmd.Family{command.Exec: {Run: n.exec}}))
	return n
}

func (n *node) exec(tx *keyspace.Tx, _ [][]byte) error {
	exec := tx.Call
	if exec.Result.Abort != nil {
		return exec.Result.Abort
	}
	tx.Nested = true
	defer func() { tx.Nested = false }()
	for i := range exec.Queued {
		if err := n.run(&exec.Queued[i]); err != nil {
			return err
		}
	}
	return nil
}

func callOf(args [][]byte) store.Call {
	return store.Call{Request: store.Request{Spec: command.Lookup(args[0]), Args: args}}
}

func parse(line string) store.Call { return callOf(bytes.Fields([]byte(line))) }

func (n *node) run(call *store.Call) error {
	n.tx.Call, call.Result.Start = call, n.tx.Out.Len()
	return n.stream.Commands()[call.Spec.ID].Run(&n.tx, call.Args)
}

// batch runs commands that must succeed as one batch, and returns the last reply.
func (n *node) batch(lines ...string) (reply string) {
	n.t.Helper()
	for _, line := range lines {
		call := parse(line)
		if err := n.run(&call); err != nil {
			n.t.Fatalf("%s: %v", line, err)
		}
		reply = string(n.tx.Out.Buf[call.Result.Start:])
	}
	n.stream.EndBatch()
	return reply
}

func (n *node) try(line string, queued ...string) error {
	defer n.stream.EndBatch()
	call := parse(line)
	for _, line := range queued {
		call.Queued = append(call.Queued, parse(line))
	}
	return n.run(&call)
}

// A follower is a consumer without a disk. It notes the effects, and runs them on a keyspace of its own.
type follower struct {
	*node
	source   *Stream
	effects  []string
	batches  []string
	admitted []string
	refusal  error
}

func follow(leader *node) *follower {
	f := &follower{node: newNode(leader.t), source: leader.stream}
	f.ks.Replaying = true
	leader.stream.Attach(f)
	return f
}

func (f *follower) Admit(_ int, onlyDeletes bool) error {
	f.admitted = append(f.admitted, map[bool]string{false: "write", true: "deletion"}[onlyDeletes])
	return f.refusal
}

func (f *follower) Append(db int, now int64, args [][]byte) {
	call := callOf(args)
	if call.Spec == command.Restore {
		args = args[:3] // without the payload
	}
	f.effects = append(f.effects, fmt.Sprintf("%d@%d %s", db, now, bytes.Join(args, []byte(" "))))
	f.ks.SetNow(now)
	f.tx.DB = f.ks.DBs[db]
	if err := f.run(&call); err != nil {
		f.t.Errorf("the effect %q fails: %v", args, err)
	}
}

func (f *follower) EndBatch() {
	if len(f.effects) > 0 {
		f.batches = append(f.batches, map[bool]string{false: "(no write) "}[f.source.HasWrite()]+strings.Join(f.effects, "; "))
	}
	f.effects = nil
}

// expect checks the batches since it was last called.
func (f *follower) expect(batches ...string) {
	f.t.Helper()
	if !slices.Equal(f.batches, batches) {
		f.t.Errorf("the batches are\n%q, want\n%q", f.batches, batches)
	}
	f.batches = nil
}

func TestOnlyChangesAreEffectsInOrderAndInBatches(t *testing.T) {
	n := newNode(t)
	f := follow(n)
	n.batch("SET a 1", "GET a", "SET a 2 NX", "DEL missing", "INCR a")
	n.batch("GET a", "SREM missing x")
	n.ks.SetNow(2000)
	n.batch("SELECT 3", "SET b x PX 50", "FLUSHDB")
	if n.try("HSET b f") == nil || n.try("FLUSHDB NONSENSE") == nil {
		t.Error("a bad command succeeded")
	}
	f.expect("0@1000 SET a 1; 0@1000 INCR a", "3@2000 SET b x PX 50; 3@2000 FLUSHDB")
}

func TestExpiryIsADeletionBeforeTheCommandThatMetIt(t *testing.T) {
	n := newNode(t)
	n.batch("SET read v PX 10", "SET counter 7 PX 10", "SET unused v PX 10")
	f := follow(n)
	n.ks.SetNow(2000)
	n.batch("GET read")
	n.batch("INCR counter")
	for n.ks.DBs[0].ExpireSome() {
	}
	n.stream.EndBatch()
	f.expect("(no write) 0@2000 DEL read", "0@2000 DEL counter; 0@2000 INCR counter", "(no write) 0@2000 DEL unused")
}

func TestDeadFieldsAreDeletedAtATimeWhenTheyLived(t *testing.T) {
	n := newNode(t)
	f := follow(n)
	n.batch("HSET h a 1 b 2", "HPEXPIRE h 10 FIELDS 1 a")
	f.batches = nil
	n.ks.SetNow(2000)
	n.batch("HGETALL h")
	f.expect("(no write) 0@0 HDEL h a")
	if got := f.batch("HLEN h"); got != ":1\r\n" {
		t.Errorf("the follower has %q fields", got)
	}
}

func TestARandomCommandIsRewritten(t *testing.T) {
	n := newNode(t)
	n.batch("SADD s a b c d")
	f := follow(n)
	popped := strings.Fields(n.batch("SPOP s"))[1]
	f.expect("0@1000 SREM s " + popped)
}

func TestCopiesOfRowsAreLeftOut(t *testing.T) {
	n := newNode(t)
	f := follow(n)
	db, key := n.ks.DBs[0], []byte("row")
	tag, _ := n.ks.NewTag(1, cache.Groups{})
	db.PutValue(key, hashtable.Entry{}, hashtable.Shape{Kind: keyspace.KindString, Tag: tag}, []byte("loaded"))
	db.Changed(key, keyspace.ClassString, "set")
	n.stream.EndBatch()
	f.expect()

	n.batch("SET mine x", "COPY row own", "SET last y")
	f.expect("0@1000 SET mine x; 0@1000 RESTORE own 0; 0@1000 SET last y")
	if got := f.batch("MGET own row"); got != "*2\r\n$6\r\nloaded\r\n$-1\r\n" {
		t.Errorf("the follower has %q", got)
	}
}

func TestARefusalCoversAWholeTransaction(t *testing.T) {
	const full = resp.Error("MISCONF full")
	n := newNode(t)
	f := follow(n)
	if err := n.try("EXEC", "SET a 1", "GET a", "DEL a"); err != nil {
		t.Fatal(err)
	}
	f.expect("0@1000 SET a 1; 0@1000 DEL a")

	f.refusal = full
	for _, c := range []struct {
		got, want error
	}{
		{n.try("SET a 1"), full},
		{n.try("DEL a"), full},
		{n.try("EXEC", "GET a", "DEL a"), resp.ExecAbort(full)},
		{n.try("EXEC", "GET a"), nil},
		{n.try("PFCOUNT a"), nil},
	} {
		if !errors.Is(c.got, c.want) {
			t.Errorf("got %v, want %v", c.got, c.want)
		}
	}
	f.expect()
	if want := []string{"write", "write", "deletion", "deletion", "write"}; !slices.Equal(f.admitted, want) {
		t.Errorf("the consumer was asked about %q, want %q", f.admitted, want)
	}
}

func TestReadsAreCheckedOnlyWhileAsked(t *testing.T) {
	const behind = resp.Error("MISCONF behind")
	n := newNode(t)
	follow(n)
	n.stream.CheckReads(func(*command.Spec, [][]byte) error { return behind })
	if read, write := n.try("GET a"), n.try("SET a 1"); !errors.Is(read, behind) || write != nil {
		t.Errorf("a read gives %v, and a write %v", read, write)
	}
	n.stream.CheckReads(nil)
	n.batch("GET a")
}

func TestConsumersComeAndGo(t *testing.T) {
	n := newNode(t)
	first := follow(n)
	n.batch("SET a 1")
	second := follow(n)
	n.batch("SET b 2")
	n.stream.Detach(first)
	n.batch("SET c 3")
	n.stream.Detach(second)
	n.batch("SET d 4")
	first.expect("0@1000 SET a 1", "0@1000 SET b 2")
	second.expect("0@1000 SET b 2", "0@1000 SET c 3")

	plain, run := stringcmd.Commands[command.Set].Run, n.stream.Commands()[command.Set.ID].Run
	if n.ks.Hooks.Log != nil || reflect.ValueOf(run).Pointer() != reflect.ValueOf(plain).Pointer() {
		t.Error("a stream without consumers still has a hook or a wrapped handler")
	}
}

type counter struct{ effects int }

func (*counter) Admit(int, bool) error         { return nil }
func (c *counter) Append(int, int64, [][]byte) { c.effects++ }
func (*counter) EndBatch()                     {}

func TestEffectsDoNotAllocate(t *testing.T) {
	n, c := newNode(t), new(counter)
	n.batch("SET other v") // so that the table keeps its memory
	n.stream.Attach(c)
	write, read := parse("SET k v PX 1"), parse("GET k")
	if allocations := testing.AllocsPerRun(9, func() {
		n.tx.Out.Truncate(0)
		_ = n.run(&write)
		n.ks.SetNow(n.ks.Now + 2)
		_ = n.run(&read)
		n.stream.EndBatch()
	}); allocations != 0 || c.effects != 20 {
		t.Errorf("%v allocations for %d effects", allocations, c.effects)
	}
}

func TestLongKeysHaveTheSameEffects(t *testing.T) {
	for _, padding := range []string{"", strings.Repeat("k", longKey)} {
		n := newNode(t)
		f := follow(n)
		db, a, b := n.ks.DBs[0], padding+"a", padding+"b"
		tag, _ := n.ks.NewTag(1, cache.Groups{})
		db.PutValue([]byte("row"), hashtable.Entry{}, hashtable.Shape{Kind: keyspace.KindString, Tag: tag}, []byte("loaded"))
		n.batch("SET " + a + " v PX 10")
		n.ks.SetNow(2000)

		// This one's effect is its key's state, which is emitted after its request is gone.
		call := parse("COPY row " + b)
		if err := n.run(&call); err != nil {
			t.Fatal(err)
		}
		clear(call.Args[2])
		n.batch("GET " + a)
		f.expect("0@1000 SET "+a+" v PX 10", "0@2000 DEL "+a+"; 0@2000 RESTORE "+b+" 0")
	}
}
