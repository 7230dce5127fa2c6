package dashboard

import (
	"cmp"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/tiercel-cache/tiercel/app/admin/info"
	"github.com/tiercel-cache/tiercel/sync/readthrough"
)

// listed is how many rows a list of keys or commands has.
const listed = 8

// overview is all that the page refreshes. Times are seconds, and rates are per second.
type overview struct {
	Host     string        `json:"host"`
	Version  string        `json:"version"`
	Uptime   float64       `json:"uptime"`
	NotReady string        `json:"notReady"`
	Clients  int64         `json:"clients"`
	Memory   usage         `json:"memory"`
	Rates    rates         `json:"rates"`
	History  []moment      `json:"history"`
	L1       usage         `json:"l1"`
	Engine   *embedded     `json:"engine"`
	Upstream *remote       `json:"upstream"`
	Database *database     `json:"database"`
	Policies []policyRates `json:"policies"`
	// The lists are null for a user who may not see them.
	Hot  []hotKey      `json:"hot"`
	Slow []slowCommand `json:"slow"`
}

type usage struct {
	Used  int64 `json:"used"`
	Limit int64 `json:"limit"`
}

type rates struct {
	Reads     reads   `json:"reads"`
	Commands  float64 `json:"commands"`
	Errors    float64 `json:"errors"`
	L1Misses  float64 `json:"l1Misses"`
	Evictions float64 `json:"evictions"`
	Queries   float64 `json:"queries"`
	Rows      float64 `json:"rows"`
}

type database struct {
	Server  string  `json:"server"`
	Fresh   bool    `json:"fresh"`
	Problem string  `json:"problem"`
	MaxLag  float64 `json:"maxLag"`
	Queued  int64   `json:"queued"`
}

type policyRates struct {
	Key           string  `json:"key"`
	DB            int     `json:"db"`
	Mode          string  `json:"mode"`
	Fresh         bool    `json:"fresh"`
	BreakerOpen   bool    `json:"breakerOpen"`
	Problem       string  `json:"problem"`
	Hits          float64 `json:"hits"`
	Misses        float64 `json:"misses"`
	Queries       float64 `json:"queries"`
	Invalidations float64 `json:"invalidations"`
	Failures      float64 `json:"failures"`
}

type slowCommand struct {
	Command string  `json:"command"`
	Client  string  `json:"client"`
	Age     float64 `json:"age"`
	Took    float64 `json:"took"`
}

func (d *Dashboard) serveOverview(w http.ResponseWriter, r *http.Request) {
	if !d.Guard.Admits(w, r, "INFO") {
		return
	}
	o := d.overview()
	if d.Guard.Allows(r, "CACHE.HOTKEYS") {
		o.Hot = d.hotKeys()
	}
	if d.Guard.Allows(r, "SLOWLOG", "GET") {
		o.Slow = d.slowCommands()
	}
	reply(w, o, nil)
}

func (d *Dashboard) overview() overview {
	now := d.read()
	recent, moments := d.history.since(now)
	o := overview{
		Version: info.Version(), Uptime: time.Since(d.history.began).Seconds(), Clients: d.Server.Stats().Connected.Load(),
		Rates: recent.rates(), History: moments, Policies: recent.policies(),
	}
	o.Host, _ = os.Hostname() // the page does without it
	if err := d.Ready(); err != nil {
		o.NotReady = err.Error()
	}
	if d.L1 != nil {
		o.L1 = usage{d.L1.Bytes(), d.L1.Limit()}
	}
	memory := d.Memory.Usage(now.store.DataBytes)
	o.Memory = usage{memory.Resident, memory.Limit}
	if d.Upstream != nil {
		o.Upstream = d.describeUpstream()
	} else {
		o.Engine = d.describeEngine(&now.store, now.stalled)
	}
	if f := now.readThrough.Follower; d.ReadThrough != nil {
		o.Database = &database{f.Server, f.Fresh, f.Reason, d.Config.MaxLag.Seconds(), now.readThrough.QueuedKeys}
	}
	return o
}

func (s span) rates() rates {
	a, b := s.from, s.to
	return rates{
		Reads: s.reads(), Commands: s.rate(a.commands, b.commands), Errors: s.rate(a.errors, b.errors), L1Misses: s.rate(a.l1Misses, b.l1Misses),
		Evictions: s.rate(a.store.Evicted, b.store.Evicted),
		Queries:   s.rate(a.readThrough.Queries, b.readThrough.Queries), Rows: s.rate(int64(a.readThrough.Follower.Rows), int64(b.readThrough.Follower.Rows)),
	}
}

func (s span) policies() (all []policyRates) {
	type identity struct {
		name string
		db   int
	}
	before := map[identity]readthrough.PolicyStats{}
	for _, p := range s.from.readThrough.Policies {
		before[identity{p.Name, p.DB}] = p
	}
	for _, b := range s.to.readThrough.Policies {
		a := before[identity{b.Name, b.DB}]
		all = append(all, policyRates{
			Key: b.Name, DB: b.DB, Mode: b.Mode, Fresh: b.Fresh, BreakerOpen: b.BreakerOpen, Problem: b.Problem,
			Hits: s.rate(a.Hits, b.Hits), Misses: s.rate(a.Misses, b.Misses), Queries: s.rate(a.Queries, b.Queries),
			Invalidations: s.rate(a.Invalidations, b.Invalidations), Failures: s.rate(a.Failures+a.Shed, b.Failures+b.Shed),
		})
	}
	return all
}

func (d *Dashboard) slowCommands() []slowCommand {
	slow := []slowCommand{}
	for _, c := range d.Server.Observer().SlowCommands(listed) {
		words := make([]string, len(c.Args))
		for i, arg := range c.Args {
			words[i] = quoteKey(arg)
		}
		slow = append(slow, slowCommand{strings.Join(words, " "), cmp.Or(c.ClientName, c.Address), time.Since(c.At).Seconds(), c.Took.Seconds()})
	}
	return slow
}
