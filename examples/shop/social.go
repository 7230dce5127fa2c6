package main

import (
	"fmt"
	"net/http"
	"slices"

	"github.com/redis/go-redis/v9"
)

// like writes to MySQL alone. Tiercel loads the count and the ranking from the table.
func (s *service) like(r *http.Request, user string) (any, error) {
	ctx, id := r.Context(), pathID(r)
	if _, err := s.document(ctx, "shop:"+id); err != nil {
		return nil, err
	}
	if err := s.write(ctx, "INSERT IGNORE INTO shop_like VALUES (?, ?)", id, user); err != nil {
		return nil, err
	}
	likes, err := s.cache.Get(ctx, "likes:"+id).Int()
	return map[string]int{"likes": likes}, err
}

func (s *service) ranking(r *http.Request) (any, error) {
	top, err := s.cache.ZRevRangeWithScores(r.Context(), "ranking", 0, -1).Result()
	if err != nil {
		return nil, err
	}
	keys, listings := make([]string, len(top)), make([]listing, len(top))
	for i, shop := range top {
		keys[i], listings[i].Likes = fmt.Sprint("shop:", shop.Member), shop.Score
	}
	return s.describe(r.Context(), keys, listings)
}

func (s *service) follow(r *http.Request, user string) (any, error) {
	if err := s.cache.HGet(r.Context(), "user:"+pathID(r), "name").Err(); err != nil {
		return nil, err
	}
	return done, s.write(r.Context(), "INSERT IGNORE INTO follow VALUES (?, ?)", user, pathID(r))
}

// commonFollows names the users whom both the caller and another follow.
func (s *service) commonFollows(r *http.Request, user string) (any, error) {
	ctx := r.Context()
	ids, err := s.cache.SInter(ctx, "follows:"+user, "follows:"+pathID(r)).Result()
	if err != nil {
		return nil, err
	}
	pipeline, users := s.cache.Pipeline(), make([]*redis.MapStringStringCmd, len(ids))
	for i, id := range ids {
		users[i] = pipeline.HGetAll(ctx, "user:"+id) // a pipeline's misses share a query
	}
	_, err = pipeline.Exec(ctx)
	names := []string{}
	for _, found := range users {
		if name, exists := found.Val()["name"]; exists {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names, err
}
