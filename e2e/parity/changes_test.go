package parity

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tiercel-cache/tiercel/e2e/testenv"
)

// A change is one way in which what a key reads as can change.
type change struct {
	name, key string
	written   bool // by the application
	sql       string
}

var changes = []change{
	{"named drop", "json:1", false, "UPDATE item SET stock = 11 WHERE id = 1"},
	{"deleted row", "stock:2", false, "DELETE FROM item WHERE id = 2"},
	{"missing row", "json:7", false, "INSERT INTO item VALUES (7, 7, 7)"},
	{"missing row that is not remembered", "rare:8", false, "INSERT INTO item VALUES (8, 8, 8)"},
	{"missing row that a filter rules out", "sure:9", false, "INSERT INTO item VALUES (9, 9, 9)"},
	{"query", "total:1", false, "UPDATE item SET stock = 12 WHERE id = 1"},
	{"own spelling", "age:ann", false, "UPDATE person SET age = 31"},
	{"other spelling", "age:Ann", false, "UPDATE person SET age = 32"},
	{"missing row of another spelling", "age:Bob", false, "INSERT INTO person VALUES ('bob', 40)"},
	{"cache-aside", "aside:1", true, "UPDATE item SET stock = 13 WHERE id = 1"},
	{"cache-aside with a suffix", "pages:1:0", true, "UPDATE item SET stock = 14 WHERE id = 1"},
	{"cache-aside of another spelling", "profile:Ann", true, "UPDATE person SET age = 33"},
	{"truncated row", "json:3", false, "TRUNCATE item"},
	{"truncated cache-aside", "pages:2:0", true, "TRUNCATE item"},
	{"truncated other spelling", "age:ANN", false, "TRUNCATE person"},
}

func TestChangesAreSeen(t *testing.T) {
	t.Parallel()
	r := newRig(t, timeless)
	r.each(t, func(t *testing.T, d *deployment) {
		r.reset()
		d.admins[0].Await("CACHE.EXPLAIN sure:9", "filtered")
		for _, change := range changes {
			t.Run("WATCH/"+change.name, func(t *testing.T) { checkWatch(t, r, d, change) })
		}
		r.reset()
		for _, change := range changes {
			t.Run("tracking/"+change.name, func(t *testing.T) { checkTracking(t, r, d, change) })
		}
		t.Run("CACHE.INVALIDATE", func(t *testing.T) { checkInvalidate(t, r, d) })
		t.Run("both at once", func(t *testing.T) { checkWatchingTracker(t, d) })
	})
}

func (c change) prepare(t *testing.T, d *deployment) {
	if c.written {
		d.dial(t, 0).conn.Play("SET " + c.key + " mine => OK")
	}
}

const emptyTransaction = "MULTI => OK\nEXEC => "

func checkWatch(t *testing.T, r *rig, d *deployment, change change) {
	change.prepare(t, d)
	c, other := d.dial(t, 1), d.track(t, 0, "")
	c.conn.Play("WATCH " + change.key + " => OK")
	c.do("GET " + change.key)
	other.do("GET " + change.key)
	r.commit("REPLACE INTO item VALUES (100, 100, RAND() * 1e9)")
	c.conn.Play(emptyTransaction + "[]") // neither reads nor another row's change count

	c.conn.Play("WATCH " + change.key + " => OK")
	r.commit(change.sql)
	c.conn.Play(emptyTransaction + "nil")

	c.conn.Play("WATCH " + change.key + " => OK")
	c.do("GET " + change.key)
	c.conn.Play(emptyTransaction + "[]") // nor does a change before the WATCH
}

func checkTracking(t *testing.T, r *rig, d *deployment, change change) {
	change.prepare(t, d)
	var clients []*client
	for i, mode := range append([]string{"NOLOOP"}, trackingModes...) {
		clients = append(clients, d.track(t, i, mode))
	}
	for _, c := range clients {
		// Under BCAST the fill is announced too, so the first reply may not last.
		for reads := 0; !c.holds(change.key); reads++ {
			if reads > 0 && !strings.Contains(c.mode, "BCAST") || reads > 5 {
				t.Fatalf("with %q the reply cannot be kept: %q", c.mode, c.heard)
			}
			c.keep(change.key, "GET "+change.key)
		}
	}
	// One that only listens, while the application reads on other connections.
	listener := d.track(t, 1, "BCAST PREFIX "+change.key[:3])
	listener.held[change.key] = map[string]string{}
	stranger := d.track(t, 1, "BCAST PREFIX elsewhere")
	r.commit(change.sql)
	for _, c := range append(clients, listener) {
		if !eventually(func() bool { return !c.holds(change.key) }) {
			t.Fatalf("with %q no invalidation came", c.mode)
		}
		if i := slices.IndexFunc(c.heard, func(key string) bool { return strings.HasPrefix(key, "tiercel:") }); i >= 0 {
			t.Errorf("with %q the client heard of %s", c.mode, c.heard[i])
		}
	}
	if stranger.listen(); len(stranger.heard) > 0 && !strings.HasPrefix(change.sql, "TRUNCATE") {
		t.Errorf("a client with another prefix heard %q", stranger.heard)
	}
}

func checkWatchingTracker(t *testing.T, d *deployment) {
	c, other := d.track(t, 0, ""), d.dial(t, 0).conn
	c.do("WATCH plain")
	c.do("GET aside:9")
	other.Play("SET plain 1 => OK")
	if c.do("MULTI"); c.do("EXEC") != "nil" {
		t.Error("a read of a policy's key ended the watch")
	}
	c.held["plain"] = map[string]string{}
	for _, command := range []string{"WATCH plain", "MULTI", "GET plain", "EXEC"} {
		c.do(command)
	}
	other.Play("SET plain 2 => OK")
	await(t, "the invalidation of what the transaction read", func() bool { return !c.holds("plain") })
}

// checkInvalidate follows an insert that the binlog does not show.
func checkInvalidate(t *testing.T, r *rig, d *deployment) {
	watcher, trackers := d.dial(t, 1), []*client{d.track(t, 1, ""), d.track(t, 1, "BCAST")}
	watcher.conn.Play("WATCH json:50 => OK")
	for _, c := range trackers {
		c.keep("json:50", "GET json:50")
	}
	d.admins[0].Play("CACHE.INVALIDATE json:50 => 1")
	r.sync()
	watcher.conn.Play(emptyTransaction + "nil")
	for _, c := range trackers {
		await(t, "the invalidation", func() bool { return !c.holds("json:50") })
	}
}

// The engine drops a key as soon as its change is in the binlog. Until that is visible, reads still get the old row.
func TestChangeThatIsNotYetVisibleIsSeen(t *testing.T) {
	t.Parallel()
	r := newRigOn(t, testenv.StartDatabase(t, testenv.Flavor(*flavor)), `
max_lag: 10m
policies: [{key: "stock:<id>", table: item, load: value, columns: [stock]}]
`)
	r.reset()
	herald := r.engine.track(t, 0, "")
	herald.keep("stock:1", "GET stock:1")
	r.db.HoldNextCommit(time.Hour)
	defer r.db.ReleaseCommit()
	committed := make(chan error, 1)
	go func() {
		_, err := r.db.DB.Exec("UPDATE item SET stock = 0 WHERE id = 1")
		committed <- err
	}()
	await(t, "the drop", func() bool { return !herald.holds("stock:1") })

	var watchers, trackers []*client
	for _, d := range r.deployments() {
		watcher, listener := d.dial(t, 1), d.track(t, 1, "BCAST")
		listener.held["stock:1"] = map[string]string{}
		watcher.conn.Play("WATCH stock:1 => OK\nGET stock:1 => \"10\"")
		watchers, trackers = append(watchers, watcher), append(trackers, listener)
	}
	for _, d := range r.deployments() {
		for _, mode := range []string{"", "BCAST"} {
			tracker := d.track(t, 1, mode)
			tracker.keep("stock:1", "GET stock:1")
			trackers = append(trackers, tracker)
		}
	}
	r.db.ReleaseCommit()
	if err := <-committed; err != nil {
		t.Fatal(err)
	}
	r.sync()
	for _, watcher := range watchers {
		watcher.conn.Play(emptyTransaction + "nil")
	}
	for _, c := range trackers {
		await(t, "the invalidation under "+c.mode, func() bool { return !c.holds("stock:1") })
	}
}

func TestLostFreshnessIsSeen(t *testing.T) {
	t.Parallel()
	const maxLag = time.Second
	r := newRig(t, `
max_lag: 1s
policies:
  - {key: "json:<id>", table: item, load: json}
  - {key: "aside:<id>", table: item}
`)
	r.reset()
	var watchers, trackers, listeners []*client
	for _, d := range r.deployments() {
		watcher, tracker := d.dial(t, 1), d.track(t, 1, "")
		watcher.conn.Play("WATCH json:1 => OK")
		tracker.keep("json:1", "GET json:1")
		watchers, trackers, listeners = append(watchers, watcher), append(trackers, tracker), append(listeners, d.track(t, 1, "BCAST"))
	}
	r.relay.Stall()
	r.db.Exec("UPDATE item SET stock = 0")
	time.Sleep(maxLag)
	for i, d := range r.deployments() {
		d.admins[len(d.admins)-1].Await("INFO cache", "binlog_fresh:0")
		watchers[i].conn.Play(emptyTransaction + "nil")
		await(t, "the flush", func() bool { return !trackers[i].holds("json:1") })
		// What is read meanwhile may change unseen too, so one flush is not enough.
		for range 2 {
			listeners[i].held["json:1"] = map[string]string{}
			await(t, "another flush", func() bool { return !listeners[i].holds("json:1") })
		}
		// The application's own transactions go on.
		watchers[i].conn.Play("WATCH aside:1 => OK\n" + emptyTransaction + "[]")
	}
}
