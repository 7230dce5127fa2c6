package main

import (
	"math/bits"
	"net"
	"net/http"
	"strconv"
	"time"

	"github.com/redis/go-redis/v9"
)

const day = 24 * time.Hour

// checkIn sets today's bit in the user's bitmap of this month, and counts the month's days and
// its run of days up to today.
func (s *service) checkIn(r *http.Request, user string) (any, error) {
	ctx, today := r.Context(), s.now().UTC()
	key := "check-ins:" + user + today.Format(":2006-01")
	var month *redis.IntSliceCmd
	if _, err := s.cache.TxPipelined(ctx, func(tx redis.Pipeliner) error {
		tx.SetBit(ctx, key, int64(today.Day()-1), 1)
		tx.Expire(ctx, key, 400*day)
		month = tx.BitField(ctx, key, "GET", "u"+strconv.Itoa(today.Day()), 0)
		return nil
	}); err != nil {
		return nil, err
	}
	days := uint64(month.Val()[0]) // today is the lowest bit
	return map[string]int{"days": bits.OnesCount64(days), "streak": bits.TrailingZeros64(^days)}, nil
}

func (s *service) visitorsKey(r *http.Request) string {
	return "visitors:" + pathID(r) + s.now().UTC().Format(":2006-01-02")
}

// countVisit adds to a HyperLogLog, which takes at most 12 KB however many come.
func (s *service) countVisit(r *http.Request) error {
	ctx, key := r.Context(), s.visitorsKey(r)
	host, _, _ := net.SplitHostPort(r.RemoteAddr)
	_, err := s.cache.TxPipelined(ctx, func(tx redis.Pipeliner) error {
		tx.PFAdd(ctx, key, host+" "+r.UserAgent())
		tx.Expire(ctx, key, 2*day)
		return nil
	})
	return err
}

func (s *service) visitors(r *http.Request) (any, error) {
	count, err := s.cache.PFCount(r.Context(), s.visitorsKey(r)).Result()
	return map[string]int64{"today": count}, err
}
