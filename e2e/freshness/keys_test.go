package freshness

import (
	"bytes"
	"fmt"
	"strconv"
	"time"

	"github.com/tiercel-cache/tiercel/internal/resp"
)

const (
	items      = 128
	shelves    = 16
	maxLag     = 500 * time.Millisecond
	fillWindow = 4 * time.Second
	// firstVariant is the ttl, in minutes, of the policies that a reload changes.
	firstVariant = 60
)

// Every row has a tag that gives its id and version, as "#item7.12;", and every
// key's value holds it. An item's place moves between 2*id and 2*id+1 with each
// version, and its shelf is id % shelves.
const (
	otherTables = `CREATE TABLE owner (id INT PRIMARY KEY);
		CREATE TABLE shelf (id INT PRIMARY KEY, tag VARCHAR(40) NOT NULL)`
	itemColumns = `(id INT PRIMARY KEY, place INT NOT NULL UNIQUE, owner INT NOT NULL, shelf INT NOT NULL,
		code VARCHAR(20) NOT NULL, tag VARCHAR(40) NOT NULL, INDEX (code), INDEX (shelf),
		FOREIGN KEY (owner) REFERENCES owner (id) ON DELETE CASCADE)`
)

func tag(table string, id, version int) string { return fmt.Sprintf("#%s%d.%d;", table, id, version) }

// findTag returns the version in a reply's tag of the given row.
func findTag(reply []byte, table string, id int) (version int, found bool) {
	var buffer [24]byte
	start := append(strconv.AppendInt(append(append(buffer[:0], '#'), table...), int64(id), 10), '.')
	_, rest, _ := bytes.Cut(reply, start)
	digits, _, _ := bytes.Cut(rest, []byte(";"))
	n, found := resp.ParseInt(digits)
	return int(n), found
}

// settings takes the URL, max_lag, fill_window, and a number that a reload changes.
const settings = `
mysql:
  url: %[1]s
  query_timeout: 2s
max_lag: %[2]v
fill_window: %[3]v
policies:
  - {key: "item:<id>", table: item, load: json, ttl: %[4]dm}
  - {key: "code:<code>", table: item, load: hash, columns: [id, tag]}
  - {key: "place:<place>", table: item, load: json, bloom: true, ttl: %[4]dm}
  - {key: "hot:<id>", table: item, load: value, columns: [tag], refresh: true, ttl: 2s}
  - key: "joined:<id>"
    load: rows
    query: SELECT i.tag, s.tag AS shelf FROM item i JOIN shelf s ON s.id = i.shelf WHERE i.id = <id>
    invalidate_on:
      - table: item
      - {table: shelf, keys: "SELECT id FROM item WHERE shelf = <id>"}
  - key: "slow:<id>"
    load: value
    query: SELECT CONCAT(tag, SLEEP(0.1)) FROM item WHERE id = <id>
    invalidate_on: [{table: item}]
  - {key: "aside:<id>", table: item, ttl: %[4]dm}
  - {key: "pages:<id>:*", table: item}
`

// A key is one way to read an item.
type key struct {
	command, name string
	id            int
	joined        bool // it shows the item's shelf too
	placed        bool // it finds the item only in versions of this parity
	parity        int
}

// keysOf returns the keys that Tiercel loads for an item, other than the slow one.
func keysOf(id int) []key {
	return []key{
		{command: "GET", name: fmt.Sprint("item:", id), id: id},
		{command: "HGETALL", name: fmt.Sprint("code:Code", id), id: id},
		{command: "GET", name: fmt.Sprint("place:", 2*id), id: id, placed: true},
		{command: "GET", name: fmt.Sprint("place:", 2*id+1), id: id, placed: true, parity: 1},
		{command: "GET", name: fmt.Sprint("hot:", id), id: id},
		{command: "GET", name: fmt.Sprint("joined:", id), id: id, joined: true},
	}
}

// slowKey's query takes its snapshot 100 ms before it answers.
func slowKey(id int) key { return key{command: "GET", name: fmt.Sprint("slow:", id), id: id} }

func (k key) elsewhere(version int) bool { return k.placed && version%2 != k.parity }

func isNil(reply []byte) bool {
	return string(reply) == "$-1\r\n" || string(reply) == "*0\r\n" || string(reply) == "$2\r\n[]\r\n"
}

// judge says what is wrong with a reply, when every commit before the horizon must show.
func (db *database) judge(k key, reply []byte, horizon time.Duration) error {
	item := &db.items[k.id]
	if isNil(reply) {
		return item.judgeNil(horizon, k.elsewhere)
	}
	version, found := findTag(reply, "item", k.id)
	if !found || k.elsewhere(version) {
		return fmt.Errorf("read another key's value, %q", reply)
	}
	if err := item.judge(version, horizon); err != nil || !k.joined {
		return err
	}
	if version, found = findTag(reply, "shelf", k.id%shelves); !found {
		return fmt.Errorf("read no shelf in %q", reply)
	}
	return db.shelves[k.id%shelves].judge(version, horizon)
}
