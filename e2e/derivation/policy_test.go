package derivation

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/redis/go-redis/v9"
)

// keysPerPolicy is the most that are read.
const keysPerPolicy = 12

// A policy is a query and the keys that are read through it.
type policy struct {
	pattern string
	load    string // empty for cache-aside
	query   string
	table   string // the settings that stand for the query, in a table policy
	ordered bool
	keys    []*key
}

// A key has the statement that gives its value, and that value as it was last selected.
type key struct {
	name, sql string
	want      string
}

func (w *world) queryPolicy() *policy {
	g := w.grammar(2 + w.IntN(4))
	g.placeholders, g.textual = true, w.chance(25)
	p := &policy{load: pick(w.dice, "rows", "rows", "rows", "rows", "", "", "json", "hash", "value", "list", "set", "zset", "map")}
	d := demand{printed: true, ordered: p.load == "list" || p.load == "rows" && w.chance(60)}
	switch p.load {
	case "json", "hash":
		d.limit = "1"
	case "value":
		d.width, d.limit = 1, "1"
	case "list", "set":
		d.width, d.notNull = 1, true
	case "zset", "map":
		from, scope := g.source(nil)
		p.query = "SELECT " + printed(g.output(scope, d, 0), true) + " AS m, COUNT(*) AS k" + from + " GROUP BY m"
		return p
	}
	p.query, p.ordered = g.query(d).sql, d.ordered
	return p
}

// joinPolicy returns a chain of joins by id, the commonest query and the one that needs lookups.
func (w *world) joinPolicy() *policy {
	var list []string
	var from string
	for i := range 2 + w.IntN(3) {
		t := pick(w.dice, w.tables...)
		list = append(list, fmt.Sprintf("x%d.%s AS c%[1]d", i, pick(w.dice, t.stored[:3]...).sql))
		if i == 0 {
			from = t.name + " x0"
			continue
		}
		on := fmt.Sprintf(pick(w.dice, "x%d.id = x%d.%s", "x%d.id = x%d.%s", "x%[2]d.id = x%[1]d.%[3]s"), i, w.IntN(i), pick(w.dice, "a", "b"))
		from += fmt.Sprintf(" %s %s x%d ON %s", pick(w.dice, "JOIN", "LEFT JOIN"), t.name, i, on)
	}
	return &policy{load: pick(w.dice, "rows", "rows", ""),
		query: fmt.Sprintf("SELECT %s FROM %s WHERE x0.%s = <p>", strings.Join(list, ", "), from, pick(w.dice, "id", "id", "a"))}
}

func (w *world) tablePolicy() *policy {
	t := pick(w.dice, w.tables[:4]...)
	p, by := &policy{load: pick(w.dice, "json", "hash")}, "id"
	if w.chance(40) {
		p.load, by = "rows", pick(w.dice, "a", "b")
	}
	columns := pick(w.dice, "id, a", "b", "g", "id, b, "+t.stored[2].sql)
	p.query = fmt.Sprintf("SELECT %s FROM %s WHERE %s = <p>", columns, t.name, by)
	p.table, p.pattern = fmt.Sprintf("table: %s, columns: [%s]", t.name, columns), ":<"+by+">"
	return p
}

// makeKeys names the policy, and picks keys from all that its placeholders allow.
func (p *policy) makeKeys(d dice, name string) {
	keys, pattern := []*key{{name: name, sql: p.query}}, ""
	for _, placeholder := range slices.Sorted(maps.Keys(placeholderValues)) {
		if !strings.Contains(p.query, placeholder) {
			continue
		}
		pattern += ":" + placeholder
		var longer []*key
		for _, k := range keys {
			for _, value := range placeholderValues[placeholder] {
				literal := value
				if placeholder == "<s>" || placeholder == "<d>" {
					literal = "'" + value + "'"
				}
				longer = append(longer, &key{name: k.name + ":" + value, sql: strings.ReplaceAll(k.sql, placeholder, literal)})
			}
		}
		keys = longer
	}
	if p.table != "" {
		pattern = p.pattern
	}
	d.Shuffle(len(keys), func(i, j int) { keys[i], keys[j] = keys[j], keys[i] })
	p.pattern, p.keys = name+pattern, keys[:min(len(keys), keysPerPolicy)]
}

// String is the policy's entry in a config.
func (p *policy) String() string {
	settings := p.table
	if settings == "" {
		settings = fmt.Sprintf("query: %q", p.query)
	}
	if p.load != "" {
		settings += ", null_ttl: 1h, load: " + p.load
	}
	return fmt.Sprintf("{key: %q, %s}", p.pattern, settings)
}

// selectAll asks the database for the value of each key, and returns how many have changed.
func (p *policy) selectAll(db *sql.DB) (changed int, err error) {
	var statements strings.Builder
	for _, k := range p.keys {
		statements.WriteString(k.sql + ";")
	}
	rows, err := db.Query(statements.String())
	if err != nil {
		return 0, err
	}
	defer rows.Close()
	for i, k := range p.keys {
		if i > 0 && !rows.NextResultSet() {
			return 0, errors.Join(errors.New("a result is missing"), rows.Err())
		}
		items, err := p.scan(rows)
		if err != nil {
			return 0, err
		}
		if want := p.canonical(items); want != k.want {
			k.want = want
			changed++
		}
	}
	return changed, rows.Err()
}

// scan turns a result into the items that the policy's load makes of it.
func (p *policy) scan(rows *sql.Rows) (items []string, err error) {
	names, err := rows.Columns()
	values, targets := make([]sql.NullString, len(names)), make([]any, len(names))
	for i := range values {
		targets[i] = &values[i]
	}
	for err == nil && rows.Next() {
		err = rows.Scan(targets...)
		fields := map[string]string{}
		for i, v := range values {
			if v.Valid {
				fields[names[i]] = v.String
			}
		}
		switch {
		case p.load == "zset" || p.load == "map":
			items = append(items, values[0].String+"="+values[1].String)
		case p.load == "hash":
			items = pairs(fields)
		case p.load == "rows" || p.load == "json" || p.load == "":
			items = append(items, fmt.Sprint(fields))
		case values[0].Valid:
			items = append(items, values[0].String)
		}
	}
	return items, errors.Join(err, rows.Err())
}

func pairs(fields map[string]string) (items []string) {
	for name, value := range fields {
		items = append(items, name+"="+value)
	}
	return items
}

func (p *policy) canonical(items []string) string {
	if p.load == "set" {
		items = slices.Compact(slices.Sorted(slices.Values(items)))
	} else if !p.ordered {
		slices.Sort(items)
	}
	return fmt.Sprint(items)
}

// read asks for a key's whole value.
func (p *policy) read(ctx context.Context, c redis.Cmdable, key string) redis.Cmder {
	switch p.load {
	case "hash", "map":
		return c.HGetAll(ctx, key)
	case "list":
		return c.LRange(ctx, key, 0, -1)
	case "set":
		return c.SMembers(ctx, key)
	case "zset":
		return c.ZRangeWithScores(ctx, key, 0, -1)
	}
	return c.Get(ctx, key)
}

// decode returns a reply to read in the form of key.want. For a cache-aside miss the error is redis.Nil.
func (p *policy) decode(reply redis.Cmder) (string, error) {
	var items []string
	err := reply.Err()
	switch reply := reply.(type) {
	case *redis.MapStringStringCmd:
		items = pairs(reply.Val())
	case *redis.StringSliceCmd:
		items = reply.Val()
	case *redis.ZSliceCmd:
		for _, z := range reply.Val() {
			items = append(items, fmt.Sprint(z.Member, "=", z.Score))
		}
	case *redis.StringCmd:
		switch {
		case p.load == "":
			return reply.Result()
		case errors.Is(err, redis.Nil):
			err = nil
		case err != nil || p.load == "value":
			items = []string{reply.Val()}
		case p.load == "json":
			items, err = decodeObjects("[" + reply.Val() + "]")
		default:
			items, err = decodeObjects(reply.Val())
		}
	}
	return p.canonical(items), err
}

func decodeObjects(text string) (items []string, err error) {
	var objects []map[string]json.RawMessage
	err = json.Unmarshal([]byte(text), &objects)
	for _, object := range objects {
		fields := map[string]string{}
		for name, value := range object {
			if string(value) != "null" {
				fields[name] = strings.Trim(string(value), `"`)
			}
		}
		items = append(items, fmt.Sprint(fields))
	}
	return items, err
}
