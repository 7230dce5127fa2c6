package main

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"strconv"
	"time"

	"github.com/redis/go-redis/v9"
)

type service struct {
	db             *sql.DB
	cache          *redis.Client
	passwordRounds int
	now            func() time.Time
}

func (s *service) prepare(ctx context.Context) error {
	if err := s.indexPlaces(ctx); err != nil {
		return fmt.Errorf("indexing the shops: %w", err)
	}
	if err := s.openSales(ctx); err != nil {
		return fmt.Errorf("opening the sales: %w", err)
	}
	return nil
}

func (s *service) routes() http.Handler {
	mux := http.NewServeMux()
	for pattern, serve := range map[string]handler{
		"GET /shops/{id}":          s.shop,
		"GET /types/{id}/shops":    s.shopsOfType,
		"PUT /shops/{id}/review":   s.loggedIn(s.review),
		"POST /users":              s.register,
		"POST /session":            s.logIn,
		"DELETE /session":          s.logOut,
		"POST /sales/{id}/orders":  s.loggedIn(s.order),
		"GET /orders":              s.loggedIn(s.orders),
		"PUT /shops/{id}/like":     s.loggedIn(s.like),
		"GET /ranking":             s.ranking,
		"PUT /users/{id}/follow":   s.loggedIn(s.follow),
		"GET /users/{id}/common":   s.loggedIn(s.commonFollows),
		"GET /nearby":              s.nearby,
		"POST /check-ins":          s.loggedIn(s.checkIn),
		"GET /shops/{id}/visitors": s.visitors,
	} {
		mux.Handle(pattern, serve)
	}
	return http.MaxBytesHandler(mux, 4096)
}

// A handler returns what to send as JSON.
type handler func(*http.Request) (any, error)

// A refusal is an error that the caller may see.
type refusal struct {
	status int
	reason string
}

func (r refusal) Error() string { return r.reason }

var errNotFound = refusal{http.StatusNotFound, "not found"}

func (serve handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	body, err := serve(r)
	if err != nil {
		refused := refusal{http.StatusServiceUnavailable, "try again"}
		if errors.Is(err, redis.Nil) {
			refused = errNotFound
		} else if !errors.As(err, &refused) {
			slog.Error("request failed", "route", r.Pattern, "error", err)
		}
		w.WriteHeader(refused.status)
		body = map[string]string{"error": refused.reason}
	}
	_ = json.NewEncoder(w).Encode(body) // the caller has gone
}

// pathID returns the path's id as MySQL spells it. Tiercel loads shop:7, but not shop:007.
// What is not a number gives an id that no row has.
func pathID(r *http.Request) string {
	id, _ := strconv.ParseInt(r.PathValue("id"), 10, 64)
	return strconv.FormatInt(id, 10)
}

// readMyWrites returns once reads through Tiercel show every earlier commit. Without it they would
// within max_lag, and usually within a millisecond.
func (s *service) readMyWrites(ctx context.Context) error {
	return s.cache.Do(ctx, "CACHE.SYNC").Err()
}

// write runs a statement in MySQL, and returns once reads through Tiercel show it.
func (s *service) write(ctx context.Context, statement string, args ...any) error {
	if _, err := s.db.ExecContext(ctx, statement, args...); err != nil {
		return err
	}
	return s.readMyWrites(ctx)
}

var done = map[string]bool{"ok": true}
