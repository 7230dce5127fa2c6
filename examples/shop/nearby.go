package main

import (
	"context"
	"math"
	"net/http"
	"strconv"

	"github.com/redis/go-redis/v9"
)

const placesKey = "places"

// indexPlaces puts every shop in a geospatial index. No policy covers that key, so a shop that is
// added or moved is found at its new place after the next start.
func (s *service) indexPlaces(ctx context.Context) error {
	shops, err := s.db.QueryContext(ctx, "SELECT id, longitude, latitude FROM shop")
	if err != nil {
		return err
	}
	defer shops.Close()
	var places []*redis.GeoLocation
	for shops.Next() {
		var place redis.GeoLocation
		if err := shops.Scan(&place.Name, &place.Longitude, &place.Latitude); err != nil {
			return err
		}
		places = append(places, &place)
	}
	if err := shops.Err(); err != nil || len(places) == 0 {
		return err
	}
	return s.cache.GeoAdd(ctx, placesKey, places...).Err()
}

// nearby lists the ten nearest shops within two kilometres.
func (s *service) nearby(r *http.Request) (any, error) {
	longitude, hasLongitude := degrees(r, "lon", 180)
	latitude, hasLatitude := degrees(r, "lat", 85)
	if !hasLongitude || !hasLatitude {
		return nil, refusal{http.StatusBadRequest, "give lon from -180 to 180 and lat from -85 to 85"}
	}
	places, err := s.cache.GeoSearchLocation(r.Context(), placesKey, &redis.GeoSearchLocationQuery{
		GeoSearchQuery: redis.GeoSearchQuery{Longitude: longitude, Latitude: latitude, Radius: 2000, RadiusUnit: "m", Sort: "ASC", Count: 10},
		WithDist:       true,
	}).Result()
	if err != nil {
		return nil, err
	}
	keys, listings := make([]string, len(places)), make([]listing, len(places))
	for i, place := range places {
		keys[i], listings[i].Metres = "shop:"+place.Name, math.Ceil(place.Dist)
	}
	return s.describe(r.Context(), keys, listings)
}

func degrees(r *http.Request, name string, limit float64) (float64, bool) {
	value, err := strconv.ParseFloat(r.FormValue(name), 64)
	return value, err == nil && math.Abs(value) <= limit
}
