package main

import (
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/tiercel-cache/tiercel/e2e/testenv"
)

// users is the rows of testenv's table. The fill is Valkey's; Tiercel ignores it, and loads on the GET.
var users = dataset{"user", 47_000, 1, 130, "SET $key $value EX 3600; GET $key"}

// overMySQL puts Tiercel, with so many policies, and Valkey before a database on the load's core.
// The policy of the users comes last.
func overMySQL(policies int) *setup {
	return &setup{func(s *stage) []server {
		s.db = testenv.StartDatabase(s.t, testenv.MySQL)
		s.db.CreateUsers(users.keys)
		settings := fmt.Sprintf("mysql: {url: %q}\npolicies:\n", s.db.URL())
		for i := 1; i < policies; i++ {
			settings += fmt.Sprintf("- {key: 'user%d:<id>', table: user, load: json}\n", i)
		}
		settings += "- {key: 'user:<id>', table: user, load: json, writes: ignore}\n"
		return []server{s.embedded(settings), s.peer(testenv.Valkey)}
	}}
}

// coldReads reads rows that are not cached: pipelined through Tiercel, and by a cache-aside client
// of Valkey that takes a whole pipeline at once, or else key by key.
func coldReads(batching bool, target float64) *gauge {
	return &gauge{unit: "cold reads a second", target: target, measure: func(s *stage, c wideCase) []float64 {
		c.conns = 1
		tiercel, valkey, step := s.connect(0, c)[0], s.connect(1, c)[0], 1
		if batching {
			step = c.depth
		}
		aside := s.cacheAside(valkey, step)
		perTurn, next := min(200*step, 6000)/c.depth*c.depth+c.depth, [2]int{}
		turn := func(i int) int {
			end := next[i] + perTurn
			for ; next[i] < end && i == 0; next[i] += c.depth {
				s.check(i, tiercel.exchange(getUsers(next[i], c.depth, true)))
			}
			for ; next[i] < end; next[i] += step {
				s.check(i, aside(next[i]))
			}
			return perTurn
		}
		if perTurn*(s.rounds+1) > users.keys {
			s.t.Fatalf("the table has too few rows for %d rounds", s.rounds)
		}
		s.check(0, errors.Join(tiercel.do(one("CACHE.SYNC", "15000")), tiercel.do(one("FLUSHALL"))))
		s.check(1, valkey.do(one("FLUSHALL")))
		clear(s.filled)
		turn(0)
		turn(1)
		return s.takeTurns(turn).perSecond()
	}}
}

func userKey(id int) string { return users.prefix + ":" + strconv.Itoa(id) }

func getUsers(first, count int, needed bool) batch {
	b := batch{needed: []bool{needed}}
	for id := first; id < first+count; id++ {
		b.add(one("GET", userKey(id)))
	}
	return b
}

// cacheAside returns a reader of count cold rows: a pipeline of GETs, a prepared SELECT and a pipeline of SETs.
func (s *stage) cacheAside(cache *client, count int) func(first int) error {
	pool, err := sql.Open("mysql", s.db.DSN())
	s.must(err)
	s.t.Cleanup(func() { _ = pool.Close() })
	query, err := pool.Prepare("SELECT * FROM user WHERE id IN (?" + strings.Repeat(",?", count-1) + ")")
	s.must(err)
	ids := make([]any, count)
	return func(first int) error {
		cache.empties = 0
		if err := cache.exchange(getUsers(first, count, false)); err != nil {
			return err
		}
		for i := range ids {
			ids[i] = first + i
		}
		sets, err := selectUsers(query, ids)
		if err != nil {
			return err
		}
		if cache.empties != count || sets.replies != count {
			return fmt.Errorf("of %d rows, %d were cold and %d were found", count, cache.empties, sets.replies)
		}
		return cache.exchange(sets)
	}
}

func selectUsers(query *sql.Stmt, ids []any) (sets batch, err error) {
	rows, err := query.Query(ids...)
	if err != nil {
		return sets, err
	}
	defer rows.Close()
	for rows.Next() {
		var user struct {
			ID, N                  int
			Email, Name, Price, At string
		}
		if err := rows.Scan(&user.ID, &user.Email, &user.Name, &user.Price, &user.At, &user.N); err != nil {
			return sets, err
		}
		text, err := json.Marshal(&user)
		if err != nil {
			return sets, err
		}
		sets.add(one("SET", userKey(user.ID), string(text), "EX", "3600"))
	}
	return sets, rows.Err()
}
