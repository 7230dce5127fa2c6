// Shop is an HTTP service that keeps its records in MySQL and uses Tiercel for the rest. Tiercel
// loads and invalidates the keys in tiercel.yaml, so no code here fills or clears a cache.
package main

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"flag"
	"log/slog"
	"net/http"
	"os"
	"os/signal"
	"sync"
	"syscall"
	"time"

	_ "github.com/go-sql-driver/mysql"
	"github.com/redis/go-redis/v9"
)

func main() {
	listen := flag.String("listen", "127.0.0.1:8080", "address to serve HTTP on")
	flag.Parse()
	if err := run(*listen); err != nil {
		slog.Error("stopped", "error", err)
		os.Exit(1)
	}
}

func run(listen string) error {
	dsn := os.Getenv("MYSQL_DSN")
	if dsn == "" {
		return errors.New("set MYSQL_DSN, as in user:password@tcp(127.0.0.1:3306)/shop")
	}
	db, err := sql.Open("mysql", dsn)
	if err != nil {
		return err
	}
	defer db.Close()
	db.SetMaxOpenConns(16)
	options, err := redis.ParseURL(cmp.Or(os.Getenv("REDIS_URL"), "redis://127.0.0.1:6379"))
	if err != nil {
		return errors.New("set REDIS_URL to a URL such as redis://:password@127.0.0.1:6379")
	}
	s := &service{db: db, cache: redis.NewClient(options), passwordRounds: 600_000, now: time.Now}
	defer s.cache.Close()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if err := s.prepare(ctx); err != nil {
		return err
	}
	server := &http.Server{Addr: listen, Handler: s.routes(), ReadTimeout: 10 * time.Second}
	var background sync.WaitGroup
	background.Go(func() { s.recordOrders(ctx) })
	background.Go(func() {
		<-ctx.Done()
		_ = server.Shutdown(context.Background()) // fails only when its context ends
	})
	slog.Info("serving", "address", listen)
	err = server.ListenAndServe()
	stop()
	background.Wait()
	if errors.Is(err, http.ErrServerClosed) {
		return nil
	}
	return err
}
