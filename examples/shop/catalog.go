package main

import (
	"context"
	"encoding/json"
	"net/http"
	"strconv"
)

// document reads a key that a policy loads as JSON. A missing row is redis.Nil.
func (s *service) document(ctx context.Context, key string) (json.RawMessage, error) {
	return s.cache.Get(ctx, key).Bytes()
}

func (s *service) shop(r *http.Request) (any, error) {
	shop, err := s.document(r.Context(), "shop:"+pathID(r))
	if err != nil {
		return nil, err
	}
	return shop, s.countVisit(r)
}

func (s *service) shopsOfType(r *http.Request) (any, error) {
	return s.document(r.Context(), "type:"+pathID(r)+":shops")
}

// review writes to MySQL alone. The binlog tells Tiercel that the shop's stars have changed.
func (s *service) review(r *http.Request, user string) (any, error) {
	ctx, id := r.Context(), pathID(r)
	stars, _ := strconv.Atoi(r.FormValue("stars"))
	if stars < 1 || stars > 5 {
		return nil, refusal{http.StatusBadRequest, "stars must be from 1 to 5"}
	}
	if _, err := s.document(ctx, "shop:"+id); err != nil {
		return nil, err
	}
	if err := s.write(ctx, "REPLACE INTO review VALUES (?, ?, ?)", id, user, stars); err != nil {
		return nil, err
	}
	return s.document(ctx, "shop:"+id)
}

// A listing is a shop with the figure that it is listed by.
type listing struct {
	Shop   json.RawMessage `json:"shop"`
	Likes  float64         `json:"likes,omitempty"`
	Metres float64         `json:"metres,omitempty"`
}

// describe fills in each listing's shop, and leaves out those that were deleted. Tiercel loads
// all the misses of one MGET together.
func (s *service) describe(ctx context.Context, keys []string, listings []listing) ([]listing, error) {
	found := []listing{}
	if len(keys) == 0 {
		return found, nil
	}
	shops, err := s.cache.MGet(ctx, keys...).Result()
	for i, shop := range shops {
		if text, exists := shop.(string); exists {
			listings[i].Shop = json.RawMessage(text)
			found = append(found, listings[i])
		}
	}
	return found, err
}
