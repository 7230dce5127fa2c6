// Package dashboard is the page on the admin port, and the JSON behind it.
//
// It is read-only, reads no key's value, and loads nothing from elsewhere. The files under static/ are
// served as they are written.
package dashboard

import (
	"context"
	"embed"
	"encoding/json"
	"io/fs"
	"net/http"
	"sync"
	"time"

	"github.com/tiercel-cache/tiercel/app/admin"
	"github.com/tiercel-cache/tiercel/app/admin/info"
	"github.com/tiercel-cache/tiercel/app/config"
	"github.com/tiercel-cache/tiercel/internal/syncx"
)

//go:embed static
var static embed.FS

// contentPolicy makes the browser refuse any script, style or request that is not ours, and any string as HTML.
const contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"

// storeTimeout bounds a question to the store.
const storeTimeout = 5 * time.Second

// Parts is what a Dashboard shows.
type Parts struct {
	*info.Control
	Config *config.Config
	Ready  func() error
	Guard  *admin.Guard
}

// Dashboard is an http.Handler.
type Dashboard struct {
	Parts
	routes   *http.ServeMux
	history  history
	stop     context.CancelFunc
	watching sync.WaitGroup
	big      bigKeys
}

// New starts to keep the history, so that the charts are full when the page is opened.
func New(parts Parts) *Dashboard {
	ctx, stop := context.WithCancel(context.Background())
	d := &Dashboard{Parts: parts, routes: http.NewServeMux(), stop: stop}
	files, _ := fs.Sub(static, "static") // the name is valid
	d.routes.Handle("/", http.FileServerFS(files))
	d.routes.HandleFunc("/api/overview", d.serveOverview)
	d.routes.HandleFunc("/api/big", d.serveBig)
	d.routes.HandleFunc("/api/key", d.serveKey)
	d.history.add(d.read())
	d.watching.Go(func() {
		for syncx.Sleep(ctx, readEvery) {
			d.history.add(d.read())
		}
	})
	return d
}

// Close stops keeping the history.
func (d *Dashboard) Close() {
	d.stop()
	d.watching.Wait()
}

func (d *Dashboard) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Security-Policy", contentPolicy)
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Cache-Control", "no-store")
	if d.Guard.AdmitsHost(w, r) {
		d.routes.ServeHTTP(w, r)
	}
}

func reply[T any](w http.ResponseWriter, value T, err error) {
	if err != nil {
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(value) // fails only if the reader has gone
}
