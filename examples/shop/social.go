package main

import (
	"fmt"
	"net/http"
	"slices"

	"github.com/redis/go-redis/v9"
)

const rankingKey = "{likes}:ranking"

// addLike counts each user once, and changes the set and the ranking together.
var addLike = redis.NewScript(`
	redis.call('SADD', KEYS[1], ARGV[1])
	local likes = redis.call('SCARD', KEYS[1])
	redis.call('ZADD', KEYS[2], likes, ARGV[2])
	return likes`)

func (s *service) like(r *http.Request, user string) (any, error) {
	ctx, id := r.Context(), pathID(r)
	if _, err := s.document(ctx, "shop:"+id); err != nil {
		return nil, err
	}
	likes, err := addLike.Run(ctx, s.cache, []string{"{likes}:shop:" + id, rankingKey}, user, id).Int()
	return map[string]int{"likes": likes}, err
}

func (s *service) ranking(r *http.Request) (any, error) {
	top, err := s.cache.ZRevRangeWithScores(r.Context(), rankingKey, 0, 9).Result()
	if err != nil {
		return nil, err
	}
	keys, listings := make([]string, len(top)), make([]listing, len(top))
	for i, shop := range top {
		keys[i], listings[i].Likes = fmt.Sprint("shop:", shop.Member), shop.Score
	}
	return s.describe(r.Context(), keys, listings)
}

func followsKey(user string) string { return "{follows}:" + user }

func (s *service) follow(r *http.Request, user string) (any, error) {
	if err := s.cache.HGet(r.Context(), "user:"+pathID(r), "name").Err(); err != nil {
		return nil, err
	}
	return done, s.cache.SAdd(r.Context(), followsKey(user), pathID(r)).Err()
}

// commonFollows names the users whom both the caller and another follow.
func (s *service) commonFollows(r *http.Request, user string) (any, error) {
	ctx := r.Context()
	ids, err := s.cache.SInter(ctx, followsKey(user), followsKey(pathID(r))).Result()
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
