package dashboard

import (
	"context"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/tiercel-cache/tiercel/internal/keystats"
	"github.com/tiercel-cache/tiercel/internal/store"
)

// quoteKey shows any bytes as text. What would be invisible or mistaken goes in quotes, with escapes.
func quoteKey(name string) string {
	if quoted := strconv.Quote(name); name == "" || quoted[1:len(quoted)-1] != name || strings.Contains(name, " ") {
		return quoted
	}
	return name
}

// unquoteKey reads what quoteKey wrote, or a person typed.
func unquoteKey(text string) string {
	if name, err := strconv.Unquote(text); err == nil && text[0] == '"' {
		return name
	}
	return text
}

type hotKey struct {
	Key       string  `json:"key"`
	DB        int     `json:"db"`
	Reads     int64   `json:"reads"`
	Writes    int64   `json:"writes"`
	PerSecond float64 `json:"perSecond"`
}

func (d *Dashboard) hotKeys() []hotKey {
	hot := []hotKey{}
	for _, k := range d.Server.Keys().Hot(listed) {
		hot = append(hot, hotKey{quoteKey(k.Name), k.DB, k.Reads, k.Writes, k.PerSecond})
	}
	return hot
}

type storedKey struct {
	Key    string  `json:"key"`
	DB     int     `json:"db"`
	Type   string  `json:"type"`
	Bytes  int64   `json:"bytes"`
	Length int64   `json:"length"`
	TTL    float64 `json:"ttl"`
}

func stored(f *keystats.Facts) *storedKey {
	if f == nil {
		return nil
	}
	return &storedKey{quoteKey(f.Name), f.DB, f.Type, f.Bytes, f.Length, f.TTL.Seconds()}
}

// bigKeys is the last survey, which all open pages share so that they cost the store no more than one.
type bigKeys struct {
	mu   sync.Mutex
	at   time.Time
	keys []*storedKey
	err  error
}

func (d *Dashboard) serveBig(w http.ResponseWriter, r *http.Request) {
	if d.Guard.Admits(w, r, "CACHE.BIGKEYS") {
		keys, err := d.bigKeys(context.WithoutCancel(r.Context()))
		reply(w, keys, err)
	}
}

func (d *Dashboard) bigKeys(ctx context.Context) ([]*storedKey, error) {
	const sharedFor = 5 * time.Second
	if err := d.checkStalled(); err != nil {
		return nil, err
	}
	b := &d.big
	b.mu.Lock()
	defer b.mu.Unlock()
	if time.Since(b.at) > sharedFor {
		ctx, cancel := context.WithTimeout(ctx, storeTimeout)
		defer cancel()
		found, err := d.Server.Keys().Big(ctx, listed)
		b.at, b.keys, b.err = time.Now(), nil, err
		for _, facts := range found {
			b.keys = append(b.keys, stored(&facts))
		}
	}
	return b.keys, b.err
}

type explanation struct {
	Key    string     `json:"key"`
	Policy *keyPolicy `json:"policy"`
	Stored *storedKey `json:"stored"`
}

type keyPolicy struct {
	Key          string   `json:"key"`
	Mode         string   `json:"mode"`
	State        string   `json:"state"`
	Fresh        bool     `json:"fresh"`
	Problem      string   `json:"problem"`
	Placeholders []string `json:"placeholders"`
	Tables       []string `json:"tables"`
	Query        string   `json:"query"`
}

func (d *Dashboard) serveKey(w http.ResponseWriter, r *http.Request) {
	name := unquoteKey(r.FormValue("name"))
	if !d.Guard.Admits(w, r, "CACHE.EXPLAIN", name) {
		return
	}
	db, err := strconv.Atoi(r.FormValue("db"))
	if err != nil || db < 0 || db >= store.Databases {
		http.Error(w, fmt.Sprintf("db: want 0 to %d", store.Databases-1), http.StatusBadRequest)
		return
	}
	e, err := d.explain(r.Context(), keystats.Key{DB: db, Name: name})
	reply(w, e, err)
}

func (d *Dashboard) explain(ctx context.Context, key keystats.Key) (*explanation, error) {
	if err := d.checkStalled(); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	facts, err := d.Server.Keys().Describe(ctx, key)
	e := &explanation{Key: quoteKey(key.Name), Stored: stored(facts)}
	if err == nil && d.ReadThrough != nil {
		e.Policy, err = d.policyOf(ctx, key)
	}
	return e, err
}

func (d *Dashboard) policyOf(ctx context.Context, key keystats.Key) (*keyPolicy, error) {
	e, err := d.ReadThrough.Explain(ctx, key.DB, []byte(key.Name))
	if err != nil || e.Policy == nil {
		return nil, err
	}
	p := &keyPolicy{Key: e.Policy.Name(), Mode: e.Policy.Mode()}
	if !e.Policy.Follows() {
		return p, nil
	}
	p.State, p.Fresh, p.Problem, p.Query = e.State(), e.Stats.Fresh, e.Stats.Problem, e.Query
	for i, name := range e.Policy.Pattern.Names() {
		p.Placeholders = append(p.Placeholders, name+" = "+quoteKey(string(e.Values[i])))
	}
	p.Tables = e.Tables()
	return p, nil
}
