package main

import (
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/tiercel-cache/tiercel/e2e/testenv"
)

const (
	notFound = `404 {"error":"not found"}`
	ok       = `200 {"ok":true}`
	bakery   = `{"id":1,"name":"Corner Bakery","type":"Food","stars":null}`
	noodles  = `{"id":2,"name":"Noodle House","type":"Food","stars":null}`
	tarts    = `200 [{"sale":1,"item":"Box of custard tarts"}]`
)

func TestShop(t *testing.T) {
	testenv.EachDatabase(t, func(t *testing.T, db *testenv.Database) {
		r := start(t, db)
		r.tour(t)
		t.Run("Grafana", r.testGrafana)
	})
}

func TestShopWithAnUpstream(t *testing.T) {
	start(t, testenv.AnyDatabase(t), "--upstream", testenv.StartRedis(t, testenv.Redis).URL()).tour(t)
}

func (r *rig) tour(t *testing.T) {
	t.Run("catalog", r.testCatalog)
	t.Run("sessions", r.testSessions)
	t.Run("flash sale", r.testFlashSale)
	t.Run("abandoned order", r.testAbandonedOrder)
	t.Run("likes", r.testLikes)
	t.Run("follows", r.testFollows)
	t.Run("nearby", r.testNearby)
	t.Run("check-ins", r.testCheckIns)
	t.Run("visitors", r.testVisitors)
}

func (r *rig) testCatalog(t *testing.T) {
	b := r.user(t, "critic")
	b.expect("GET /shops/3", `200 {"id":3,"name":"Harbour Books","type":"Books","stars":null}`)
	b.expect("GET /types/2/shops", `200 [{"id":3,"name":"Harbour Books"}]`)
	b.expect("GET /shops/4", notFound)
	b.expect("GET /shops/x", notFound)
	b.expect("PUT /shops/3/review stars=6", `400 {"error":"stars must be from 1 to 5"}`)
	b.expect("PUT /shops/4/review stars=4", notFound)
	b.expect("PUT /shops/3/review stars=4", `200 {"id":3,"name":"Harbour Books","type":"Books","stars":4.0}`)

	r.database.Exec("UPDATE shop_type SET name = 'Maps' WHERE id = 2; INSERT INTO shop VALUES (4, 2, 'Atlas', 0, 0)")
	b.await("GET /shops/3", `200 {"id":3,"name":"Harbour Books","type":"Maps","stars":4.0}`)
	b.await("GET /shops/4", `200 {"id":4,"name":"Atlas","type":"Maps","stars":null}`)
	b.await("GET /types/2/shops", `200 [{"id":3,"name":"Harbour Books"},{"id":4,"name":"Atlas"}]`)
}

func (r *rig) testSessions(t *testing.T) {
	b := r.user(t, "member")
	b.expect("POST /users name=member&password=long+enough", `409 {"error":"that name is taken"}`)
	b.expect("GET /orders", "200 []")
	b.expect("DELETE /session", ok)
	b.expect("GET /orders", `401 {"error":"log in first"}`)
	for range loginsPerMinute - 1 {
		b.expect("POST /session name=member&password=guess", `401 {"error":"wrong name or password"}`)
	}
	b.expect("POST /session name=member&password=long+enough", `429 {"error":"too many logins"}`)
}

func (r *rig) testFlashSale(t *testing.T) {
	const stock, buyers = 5, 12
	browsers, replies := make([]*browser, buyers), make([]string, 2*buyers)
	for i := range browsers {
		browsers[i] = r.user(t, fmt.Sprint("buyer", i))
		browsers[i].expect("GET /orders", "200 []")
	}
	var rush sync.WaitGroup
	for i := range replies { // each buyer clicks twice
		rush.Go(func() { replies[i] = browsers[i/2].send("POST /sales/1/orders") })
	}
	rush.Wait()
	winners, orders := map[*browser]bool{}, 0
	for i, reply := range replies {
		if strings.HasPrefix(reply, "200") {
			orders++
			winners[browsers[i/2]] = true
			browsers[i/2].await("GET /orders", tarts)
		} else if !strings.HasPrefix(reply, "409") {
			t.Error(reply)
		}
	}
	if orders != stock || len(winners) != stock {
		t.Errorf("%d orders by %d buyers, from a stock of %d", orders, len(winners), stock)
	}
	if err := r.prepare(t.Context()); err != nil { // a restart
		t.Fatal(err)
	}
	late := r.user(t, "late")
	late.expect("POST /sales/1/orders", `409 {"error":"sold_out"}`)
	late.expect("POST /sales/2/orders", notFound)
}

func (r *rig) testAbandonedOrder(t *testing.T) {
	ctx, b := t.Context(), r.user(t, "patient")
	const id = "9999999999999-0"
	if _, err := r.cache.TxPipelined(ctx, func(tx redis.Pipeliner) error {
		tx.Do(ctx, "XADD", orderStream, id, "user", b.id, "sale", 1)
		tx.Do(ctx, "XREADGROUP", "GROUP", recorders, "crashed", "STREAMS", orderStream, ">")
		tx.Do(ctx, "XCLAIM", orderStream, recorders, "crashed", 0, id, "IDLE", abandoned.Milliseconds())
		return nil
	}); err != nil {
		t.Fatal(err)
	}
	b.await("GET /orders", tarts)
}

func (r *rig) testLikes(t *testing.T) {
	first, second := r.user(t, "fan1"), r.user(t, "fan2")
	first.expect("GET /ranking", "200 []")
	first.expect("PUT /shops/1/like", `200 {"likes":1}`)
	first.expect("PUT /shops/01/like", `200 {"likes":1}`)
	first.expect("PUT /shops/2/like", `200 {"likes":1}`)
	second.expect("PUT /shops/2/like", `200 {"likes":2}`)
	second.expect("PUT /shops/99/like", notFound)
	first.expect("GET /ranking", `200 [{"shop":`+noodles+`,"likes":2},{"shop":`+bakery+`,"likes":1}]`)

	r.database.Exec("DELETE FROM shop_like WHERE shop_id = 2")
	first.await("GET /ranking", `200 [{"shop":`+bakery+`,"likes":1}]`)
}

func (r *rig) testFollows(t *testing.T) {
	me, other, shared, mine := r.user(t, "me"), r.user(t, "other"), r.user(t, "shared"), r.user(t, "mine")
	common := fmt.Sprintf("GET /users/%d/common", other.id)
	me.expect(common, "200 []")
	for _, pair := range [][2]*browser{{me, shared}, {me, mine}, {other, shared}} {
		pair[0].expect(fmt.Sprintf("PUT /users/%d/follow", pair[1].id), ok)
	}
	me.expect("PUT /users/9999/follow", notFound)
	me.expect(common, `200 ["shared"]`)

	r.database.Exec("INSERT INTO follow VALUES (?, ?)", other.id, mine.id)
	me.await(common, `200 ["mine","shared"]`)
}

func (r *rig) testNearby(t *testing.T) {
	b := r.visitor(t, "walker")
	b.expect("GET /nearby?lon=-9.136&lat=38.716", `200 [{"shop":`+noodles+`,"metres":55},{"shop":`+bakery+`,"metres":370}]`)
	b.expect("GET /nearby?lon=50&lat=50", "200 []")
	b.expect("GET /nearby?lon=NaN&lat=0", `400 {"error":"give lon from -180 to 180 and lat from -85 to 85"}`)
}

func (r *rig) testCheckIns(t *testing.T) {
	b := r.user(t, "regular")
	for _, step := range []struct{ daysLater, days, streak int }{{0, 1, 1}, {0, 1, 1}, {1, 2, 2}, {28, 3, 1}, {1, 4, 2}, {1, 1, 1}} {
		r.today = r.today.AddDate(0, 0, step.daysLater)
		b.expect("POST /check-ins", fmt.Sprintf(`200 {"days":%d,"streak":%d}`, step.days, step.streak))
	}
}

func (r *rig) testVisitors(t *testing.T) {
	for _, name := range []string{"a", "b", "a", "c"} {
		r.visitor(t, name).expect("GET /shops/1", "200 "+bakery)
	}
	r.visitor(t, "owner").expect("GET /shops/1/visitors", `200 {"today":3}`)
}
