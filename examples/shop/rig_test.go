package main

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/tiercel-cache/tiercel/app/apptest"
	"github.com/tiercel-cache/tiercel/e2e/resptest"
	"github.com/tiercel-cache/tiercel/e2e/testenv"
)

// A rig is the shop on a real database and a real Tiercel, with the example's own schema and config.
type rig struct {
	*service
	database  *testenv.Database
	adminAddr string
	today     time.Time
}

func start(t *testing.T, db *testenv.Database, flags ...string) *rig {
	read := func(name string) string {
		text, err := os.ReadFile(name)
		if err != nil {
			t.Fatal(err)
		}
		return string(text)
	}
	db.Exec(read("schema.sql"))
	patience := "mysql: {query_timeout: 30s}\n" // for a slow machine
	if slices.Contains(flags, "--upstream") {
		patience += "upstream: {timeout: 30s}\n"
	}
	sidecar := apptest.Start(t, patience+read("tiercel.yaml"), append(flags, "--mysql", db.URL(), "--admin", "127.0.0.1:0")...)
	resptest.Dial(t, sidecar.Addr).Await("CACHE.SYNC 5000", "OK")
	r := &rig{database: db, adminAddr: sidecar.AdminAddr, today: time.Date(2026, time.March, 1, 12, 0, 0, 0, time.UTC)}
	r.service = &service{
		db: db.DB, cache: redis.NewClient(&redis.Options{Addr: sidecar.Addr, ReadTimeout: time.Minute}),
		passwordRounds: 10, now: func() time.Time { return r.today },
	}
	if err := r.prepare(t.Context()); err != nil {
		t.Fatal(err)
	}
	ctx, stop := context.WithCancel(t.Context())
	var recorder sync.WaitGroup
	recorder.Go(func() { r.recordOrders(ctx) })
	t.Cleanup(func() {
		stop()
		_ = r.cache.Close()
		recorder.Wait()
	})
	return r
}

// A browser sends requests written as "METHOD /path form", and shows replies as "status body".
type browser struct {
	*testing.T
	shop        *rig
	name, token string
	id          int
}

func (r *rig) visitor(t *testing.T, name string) *browser { return &browser{T: t, shop: r, name: name} }

func (r *rig) user(t *testing.T, name string) *browser {
	b := r.visitor(t, name)
	var account struct {
		ID    int
		Token string
	}
	for _, path := range []string{"/users", "/session"} {
		reply := b.send("POST " + path + " name=" + name + "&password=long+enough")
		if err := json.Unmarshal([]byte(strings.TrimPrefix(reply, "200 ")), &account); err != nil {
			t.Fatalf("%s: %s", path, reply)
		}
	}
	b.id, b.token = account.ID, account.Token
	return b
}

func (b *browser) send(request string) string {
	parts := append(strings.Fields(request), "")
	r := httptest.NewRequestWithContext(b.Context(), parts[0], parts[1], strings.NewReader(parts[2]))
	r.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	r.Header.Set("Authorization", "Bearer "+b.token)
	r.Header.Set("User-Agent", b.name)
	w := httptest.NewRecorder()
	b.shop.routes().ServeHTTP(w, r)
	return fmt.Sprint(w.Code, " ", strings.TrimSpace(w.Body.String()))
}

func (b *browser) expect(request, want string) {
	b.Helper()
	if got := b.send(request); got != want {
		b.Errorf("%s\n got %s\nwant %s", request, got, want)
	}
}

func (b *browser) await(request, want string) {
	b.Helper()
	for deadline := time.Now().Add(30 * time.Second); b.send(request) != want; time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			b.Fatalf("%s\n got %s\nwant %s", request, b.send(request), want)
		}
	}
}
