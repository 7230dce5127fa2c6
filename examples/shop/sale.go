package main

import (
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"net/http"
	"time"

	"github.com/redis/go-redis/v9"
)

// The keys of one call share a hash tag, in case the upstream is a Cluster.
const (
	stockOf     = "{sales}:stock:"
	buyersOf    = "{sales}:buyers:"
	orderStream = "{sales}:orders"
	recorders   = "recorders"
	abandoned   = 10 * time.Second // after which another recorder takes an order over
)

// openSales sets the stock of each sale that has none yet.
func (s *service) openSales(ctx context.Context) error {
	err := s.cache.XGroupCreateMkStream(ctx, orderStream, recorders, "0").Err()
	if err != nil && !redis.HasErrorPrefix(err, "BUSYGROUP") {
		return err
	}
	sales, err := s.db.QueryContext(ctx, "SELECT id, quantity - (SELECT COUNT(*) FROM sale_order WHERE sale_id = sale.id) FROM sale")
	if err != nil {
		return err
	}
	defer sales.Close()
	for sales.Next() {
		var id, left string
		if err := sales.Scan(&id, &left); err != nil {
			return err
		}
		if err := s.cache.SetNX(ctx, stockOf+id, left, 0).Err(); err != nil {
			return err
		}
	}
	return sales.Err()
}

// order is decided by the built-in recipe in one step, so the rush never reaches MySQL.
func (s *service) order(r *http.Request, user string) (any, error) {
	id := pathID(r)
	keys := []string{stockOf + id, buyersOf + id, orderStream}
	reply, err := s.cache.FCall(r.Context(), "tiercel_flash_sale", keys, user, "sale", id).StringSlice()
	switch {
	case err != nil:
		return nil, err
	case reply[0] == "ordered":
		return map[string]string{"order": reply[1]}, nil
	case reply[0] == "closed":
		return nil, errNotFound
	default:
		return nil, refusal{http.StatusConflict, reply[0]} // duplicate or sold_out
	}
}

func (s *service) orders(r *http.Request, user string) (any, error) {
	return s.document(r.Context(), "orders:"+user)
}

// recordOrders moves orders from the stream to MySQL until ctx ends.
func (s *service) recordOrders(ctx context.Context) {
	name := rand.Text()
	for ctx.Err() == nil {
		if err := s.recordBatch(ctx, name); err != nil && ctx.Err() == nil {
			slog.Error("recording orders", "error", err)
			time.Sleep(time.Second)
		}
	}
}

func (s *service) recordBatch(ctx context.Context, name string) error {
	orders, err := s.takeOrders(ctx, name)
	if err != nil {
		return err
	}
	for _, order := range orders {
		// An order comes again if its recorder stopped before the XACK, so this must be repeatable.
		_, err := s.db.ExecContext(ctx, "INSERT INTO sale_order VALUES (?, ?) ON DUPLICATE KEY UPDATE sale_id = sale_id",
			order.Values["user"], order.Values["sale"])
		if err != nil {
			return err
		}
		if _, err = s.cache.TxPipelined(ctx, func(tx redis.Pipeliner) error {
			tx.XAck(ctx, orderStream, recorders, order.ID)
			tx.XDel(ctx, orderStream, order.ID)
			return nil
		}); err != nil {
			return err
		}
	}
	return nil
}

// takeOrders returns abandoned orders if there are any, and otherwise waits a second for new ones.
func (s *service) takeOrders(ctx context.Context, name string) ([]redis.XMessage, error) {
	orders, _, err := s.cache.XAutoClaim(ctx, &redis.XAutoClaimArgs{
		Stream: orderStream, Group: recorders, Consumer: name, MinIdle: abandoned, Start: "0",
	}).Result()
	if err != nil || len(orders) > 0 {
		return orders, err
	}
	streams, err := s.cache.XReadGroup(ctx, &redis.XReadGroupArgs{
		Streams: []string{orderStream, ">"}, Group: recorders, Consumer: name, Count: 100, Block: time.Second,
	}).Result()
	if errors.Is(err, redis.Nil) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return streams[0].Messages, nil
}
