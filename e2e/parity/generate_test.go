package parity

import (
	"fmt"
	"math/rand/v2"
	"strings"
)

// A key is one of the few that a trial uses, so that steps often meet.
type key struct {
	name   string
	loaded bool
	aside  bool
	// id, kind or person is the row that it stands for.
	id, kind int
	person   string
}

var people = []string{"ann", "Ann", "bob", "BOB"}

func allKeys() (keys []key) {
	for id := 1; id <= 4; id++ {
		for _, prefix := range []string{"json:", "hash:", "stock:", "rare:"} {
			keys = append(keys, key{name: fmt.Sprint(prefix, id), loaded: true, id: id})
		}
		keys = append(keys, key{name: fmt.Sprint("aside:", id), aside: true, id: id}, key{name: fmt.Sprint("near:", id)}, key{name: fmt.Sprint("plain:", id)})
	}
	for kind := 1; kind <= 3; kind++ {
		keys = append(keys,
			key{name: fmt.Sprint("kind:", kind), loaded: true, kind: kind}, key{name: fmt.Sprint("total:", kind), loaded: true, kind: kind},
			key{name: fmt.Sprint("pages:", kind, ":a"), aside: true, kind: kind}, key{name: fmt.Sprint("pages:", kind, ":b"), aside: true, kind: kind})
	}
	for _, person := range people {
		keys = append(keys, key{name: "age:" + person, loaded: true, person: person}, key{name: "profile:" + person, aside: true, person: person})
	}
	return keys
}

// In a template, $k is the step's key, $o is any key and $v is a value. $u is a key that a fleet lets a script
// use without declaring it, which is one of the differences.
var (
	reads = []string{
		"GET $k", "GET $k", "GET $k", "GET $k", "EXISTS $k", "TYPE $k", "STRLEN $k", "GETRANGE $k 0 2",
		"HGETALL $k", "HGET $k stock", "HLEN $k", "LRANGE $k 0 -1",
	}
	others = []string{
		"SET $k $v", "SET $k $v", "SET $k $v", "SET $k $v NX", "SET $k $v XX GET", "SET $k $v EX 5000", "SETNX $k $v", "GETSET $k $v",
		"GETDEL $k", "GETEX $k", "APPEND $k $v", "INCR $k", "DECRBY $k 2", "HSET $k stock $v", "HDEL $k stock", "HINCRBY $k stock 1",
		"RPUSH $k $v", "LPOP $k", "EXPIRE $k 5000", "DEL $k", "DEL $k", "UNLINK $k $o",
		"MGET $k $o $o", "EXISTS $k $o", "MSET $k $v $o $v", "MSETNX $k $v $o $v", "RENAME $k $o", "COPY $k $o REPLACE",
	}
	scripts = []string{
		`EVAL "return redis.call('GET', KEYS[1])" 1 $k`,
		`EVAL_RO "return {redis.call('EXISTS', KEYS[1]), redis.call('TYPE', KEYS[2])}" 2 $k $o`,
		`EVAL "return redis.pcall('HGETALL', KEYS[1])" 1 $k`,
		`EVAL "local left = redis.call('TTL', KEYS[1]) return left > 60 and 'long' or left" 1 $k`,
		`EVAL "return redis.call('MGET', KEYS[1], KEYS[2])" 2 $k $o`,
		`EVAL "return redis.call('SET', KEYS[1], ARGV[1])" 1 $k $v`,
		`EVAL "return {redis.pcall('INCR', KEYS[1]), redis.pcall('GET', KEYS[1])}" 1 $k`,
		`EVAL "redis.pcall('HSET', KEYS[1], 'stock', ARGV[1]) return redis.pcall('HGET', KEYS[1], 'stock')" 1 $k $v`,
		`EVAL "return redis.pcall('GET', ARGV[1])" 0 $u`,
		`EVAL "return redis.pcall('SET', ARGV[1], ARGV[2])" 0 $u $v`,
		`EVAL "local v = redis.call('GET', KEYS[1]) return v and redis.call('SET', KEYS[2], v, 'GET')" 2 $k $o`,
		`EVAL "return redis.pcall('MSET', KEYS[1], 1, KEYS[2], 2)" 2 $k $o`,
		`EVAL "return redis.pcall('RENAME', KEYS[1], KEYS[2])" 2 $k $o`,
	}
)

type generator struct{ *rand.Rand }

func pick[T any](r *rand.Rand, choices []T) T { return choices[r.IntN(len(choices))] }

func (g generator) key() key { return pick(g.Rand, allKeys()) }

func (g generator) fill(template string, k key) string {
	words := strings.Split(template, " ")
	for i, word := range words {
		switch word {
		case "$k":
			words[i] = k.name
		case "$o":
			words[i] = g.key().name
		case "$u":
			words[i] = fmt.Sprint(pick(g.Rand, []string{"plain:", "near:", "aside:"}), 1+g.IntN(4))
		case "$v":
			words[i] = pick(g.Rand, []string{"1", "7", "42", "text"})
		}
	}
	return strings.Join(words, " ")
}

func (g generator) reading(k key) string { return g.fill(pick(g.Rand, reads), k) }

func (g generator) command(k key) string {
	if g.IntN(4) == 0 {
		return g.reading(k)
	}
	return g.fill(pick(g.Rand, others), k)
}

// deletingScript stays out of transactions, where the deployments differ in whether the key can be read after it.
const deletingScript = `EVAL "redis.call('DEL', KEYS[1])" 1 $k`

func (g generator) script() string {
	return g.fill(pick(g.Rand, append([]string{deletingScript}, scripts...)), g.key())
}

// commands returns a few, most of them on one key.
func (g generator) commands() (commands []string) {
	for k := g.key(); len(commands) == 0 || g.IntN(3) > 0; {
		switch g.IntN(6) {
		case 0:
			commands = append(commands, g.fill(pick(g.Rand, scripts), k))
		case 1:
			commands = append(commands, g.command(g.key()))
		default:
			commands = append(commands, g.command(k))
		}
	}
	return commands
}

func (g generator) transaction() []string {
	return append(append([]string{"MULTI"}, g.commands()...), pick(g.Rand, []string{"EXEC", "EXEC", "EXEC", "EXEC", "EXEC", "DISCARD"}))
}

// statement returns SQL that is likely to change what a key stands for.
func (g generator) statement(k key) string {
	id, kind, number := 1+g.IntN(4), 1+g.IntN(3), g.IntN(100)
	if k.id != 0 {
		id = k.id
	} else if k.kind != 0 {
		kind = k.kind
	}
	switch n := g.IntN(20); {
	case k.person != "" && n == 0:
		return "TRUNCATE person"
	case k.person != "" && n < 6:
		return fmt.Sprintf("DELETE FROM person WHERE name = '%s'", k.person)
	case k.person != "":
		return fmt.Sprintf("REPLACE INTO person VALUES ('%s', %d)", pick(g.Rand, []string{strings.ToLower(k.person), k.person}), number)
	case n == 0:
		return "TRUNCATE item"
	case n < 4:
		return fmt.Sprintf("DELETE FROM item WHERE id = %d", id)
	case n < 8:
		return fmt.Sprintf("UPDATE item SET stock = NULLIF(%d %% 4, 0) WHERE kind = %d", number, kind)
	}
	return fmt.Sprintf("REPLACE INTO item VALUES (%d, %d, %d)", id, kind, number)
}
