package parity

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"
)

var (
	seed     = flag.Uint64("seed", 0, "replay this seed")
	duration = flag.Duration("for", 0, "try fresh seeds for this long")
	steps    = flag.Int("steps", 300, "steps for each seed")
)

func TestParity(t *testing.T) {
	t.Parallel()
	r := newRig(t, timeless)
	r.plantForeignValues()
	try := func(seed uint64) bool {
		return t.Run(fmt.Sprint(seed), func(t *testing.T) { newTrial(t, r, seed).run() })
	}
	switch {
	case *seed != 0:
		try(*seed)
	case *duration > 0:
		for end := time.Now().Add(*duration); time.Now().Before(end) && try(1+rand.Uint64N(1e9)); {
			continue
		}
	default:
		for seed := range uint64(3) {
			try(seed + 1)
		}
	}
}

// plantForeignValues puts values of the application's own under some loaded keys, which must hide them.
func (r *rig) plantForeignValues() {
	admin := r.engine.admins[0]
	admin.Play("SELECT 1 => OK")
	for _, command := range []string{"HSET json:4 own 1", "SET rare:2 own", "SET total:3 own", "RPUSH age:bob own"} {
		admin.Do(command)
		r.upstream.Do(strings.Fields(command)...)
	}
	admin.Play("SWAPDB 0 1 => OK\nSELECT 0 => OK")
}

// An actor is the same client in each deployment.
type actor struct {
	name          string
	sidecar       int
	tracks        bool
	engine, fleet *client
}

// A trial is the run of one seed.
type trial struct {
	*testing.T
	generator
	rig        *rig
	seed       uint64
	actors     []*actor
	observers  []*actor // one for each sidecar
	transcript []string
	// behind marks the sidecars whose L1 may not have heard of another's write.
	behind [2]bool
	// undone says that a write to a missing cache-aside key has been refused since the last WATCH.
	undone bool
}

func newTrial(t *testing.T, r *rig, seed uint64) *trial {
	tr := &trial{T: t, generator: generator{rand.New(rand.NewPCG(seed, 0))}, rig: r, seed: seed}
	plain := func(name string, sidecar int) *actor {
		return &actor{name: name, sidecar: sidecar, engine: r.engine.dial(t, sidecar), fleet: r.fleet.dial(t, sidecar)}
	}
	tr.observers = []*actor{plain("observer 0", 0), plain("observer 1", 1)}
	for _, key := range allKeys() {
		if !key.loaded {
			tr.observers[0].engine.do("DEL " + key.name)
			tr.observers[0].fleet.do("DEL " + key.name)
		}
	}
	r.reset()
	tr.awaitSweep("TRUNCATE item; TRUNCATE person")
	for sidecar := range 2 {
		mode := pick(tr.Rand, trackingModes)
		tr.actors = append(tr.actors, plain(fmt.Sprint("client ", sidecar), sidecar), &actor{
			name: fmt.Sprint("tracker ", sidecar), sidecar: sidecar, tracks: true,
			engine: r.engine.track(t, sidecar, mode), fleet: r.fleet.track(t, sidecar, mode),
		})
		tr.note("tracker %d: CLIENT TRACKING ON %s", sidecar, mode)
	}
	return tr
}

func (tr *trial) note(format string, args ...any) {
	tr.transcript = append(tr.transcript, fmt.Sprintf(format, args...))
}

func (tr *trial) fail(format string, args ...any) {
	tr.Fatalf("%s\n%s\nreplay with -run Parity -seed %d", strings.Join(tr.transcript, "\n"), fmt.Sprintf(format, args...), tr.seed)
}

func (tr *trial) run() {
	for range *steps {
		tr.step(pick(tr.Rand, tr.actors), true)
	}
	for _, key := range allKeys() {
		tr.send(tr.observers[0], "TYPE "+key.name, "GET "+key.name, "HGETALL "+key.name, "LRANGE "+key.name+" 0 -1")
	}
}

func (tr *trial) step(a *actor, mayWatch bool) {
	switch n := tr.IntN(100); {
	case n < 30:
		tr.read(a)
		return
	case n < 50:
		tr.write(a, tr.command(tr.key()))
	case n < 58:
		tr.write(a, tr.commands()...)
	case n < 66:
		tr.write(a, tr.transaction()...)
	case n < 76:
		tr.write(a, tr.script())
	case n < 88 && mayWatch:
		tr.watch(a)
	default:
		tr.change(tr.key())
	}
	tr.checkCaches()
}

func (tr *trial) change(k key) {
	statement := tr.statement(k)
	tr.note("SQL: %s", statement)
	tr.rig.commit(statement)
	tr.awaitSweep(statement)
	tr.behind = [2]bool{}
}

// awaitSweep allows for a difference: DEL and WATCH notice a voided copy until it is removed. A read replaces
// most, so this waits only for the keys whose reads may store nothing.
func (tr *trial) awaitSweep(statement string) {
	for table, prefix := range map[string]string{"item": "rare:", "person": "age:"} {
		if strings.Contains(statement, "TRUNCATE "+table) {
			await(tr.T, "the sweep", func() bool { return !strings.Contains(tr.rig.upstream.Do("KEYS", "tiercel:*}"+prefix+"*"), prefix) })
		}
	}
}

func (tr *trial) read(a *actor) {
	key := tr.key()
	read := tr.reading(key)
	if !a.tracks {
		tr.send(a, read)
		return
	}
	tr.catchUp(a)
	tr.compare(a, read, a.engine.keep(key.name, read), a.fleet.keep(key.name, read))
	if strings.HasPrefix(a.engine.held[key.name][read], "-") {
		delete(a.engine.held[key.name], read)
		delete(a.fleet.held[key.name], read)
	}
}

// watch lets the others, or the database, do something between a WATCH and its EXEC.
func (tr *trial) watch(a *actor) {
	key := tr.key()
	tr.undone = false
	tr.send(a, "WATCH "+key.name+" "+pick(tr.Rand, []string{"", tr.key().name}), tr.reading(key))
	others := slices.DeleteFunc(slices.Clone(tr.actors), func(other *actor) bool { return other == a })
	for range tr.IntN(3) {
		switch other := pick(tr.Rand, others); tr.IntN(4) {
		case 0:
			tr.change(key)
		case 1:
			tr.write(other, tr.command(key))
		case 2:
			tr.send(other, tr.reading(key))
		default:
			tr.step(other, false)
		}
	}
	if tr.undone {
		tr.send(a, "UNWATCH") // allows for a difference: a fleet makes such a write and undoes it, which a watch sees
	}
	tr.write(a, tr.transaction()...)
}

func (tr *trial) write(a *actor, commands ...string) {
	for _, command := range commands {
		tr.loadDeleted(a, command)
	}
	tr.send(a, commands...)
	tr.behind[1-a.sidecar] = true
}

// loadDeleted allows for a difference: DEL of a loaded key may count a copy that has been voided and not yet removed.
func (tr *trial) loadDeleted(a *actor, command string) {
	if !strings.Contains(command, "DEL") && !strings.Contains(command, "UNLINK") {
		return
	}
	for _, key := range allKeys() {
		if key.loaded && slices.Contains(strings.Fields(command), key.name) {
			tr.send(tr.observers[a.sidecar], "MULTI", "EXISTS "+key.name, "EXEC") // which L1 does not answer
		}
	}
}

// catchUp allows for a difference: a write through another sidecar takes a moment to reach L1.
func (tr *trial) catchUp(a *actor) {
	if tr.behind[a.sidecar] {
		tr.rig.fleet.admins[a.sidecar].Play("CACHE.SYNC 0 => OK")
		tr.behind[a.sidecar] = false
	}
}

// send gives both deployments one pipeline, and returns its last reply.
func (tr *trial) send(a *actor, commands ...string) (reply string) {
	tr.catchUp(a)
	a.engine.conn.Send(commands...)
	a.fleet.conn.Send(commands...)
	for _, command := range commands {
		reply = a.engine.next()
		tr.compare(a, command, reply, a.fleet.next())
	}
	return reply
}

// scriptPlace ends an error that a script passed on. It differs among the upstream's versions.
var scriptPlace = regexp.MustCompile(` script: \w+, on @user_script:\d+\.`)

func (tr *trial) compare(a *actor, command, engine, fleet string) {
	if scriptPlace.ReplaceAllString(engine, "") != scriptPlace.ReplaceAllString(fleet, "") {
		tr.fail("%s: %s\n  engine: %s\n  fleet:  %s", a.name, command, engine, fleet)
	}
	tr.undone = tr.undone || strings.Contains(engine, "fill it from the database first")
	tr.note("%s: %s => %s", a.name, command, engine)
}

// checkCaches demands an invalidation of every reply that a tracking client holds and that has changed.
// It allows for a difference: either deployment may invalidate what has not.
func (tr *trial) checkCaches() {
	for _, a := range tr.actors {
		held := map[string]string{}
		for _, c := range []*client{a.engine, a.fleet} {
			for key, replies := range c.held {
				for read := range replies {
					held[read] = key
				}
			}
		}
		for _, read := range slices.Sorted(maps.Keys(held)) {
			tr.checkHeld(a, held[read], read)
		}
	}
}

func (tr *trial) checkHeld(a *actor, key, read string) {
	// The tracker's own connection would renew its tracking, and so hide a lapse.
	now := tr.send(tr.observers[a.sidecar], read)
	tr.transcript = tr.transcript[:len(tr.transcript)-1]
	for name, c := range map[string]*client{"engine": a.engine, "fleet": a.fleet} {
		if old, held := c.held[key][read]; held && inRESP2(old) != inRESP2(now) && !eventually(func() bool { return !c.holds(key) }) {
			tr.fail("%s on the %s still holds %s => %s, which is now %s", a.name, name, read, old, now)
		}
	}
}

func inRESP2(reply string) string { return strings.Trim(reply, "{}[]") }
