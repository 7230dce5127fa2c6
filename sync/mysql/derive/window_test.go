package derive

import (
	"fmt"
	"strings"
	"testing"
)

// Each case is a query and, after =>, its window: the column, its field, and what else holds.
const windowCases = `
	SELECT id, price FROM p WHERE cat = <c> ORDER BY price, id LIMIT 20 OFFSET <n> => price 1 limit=20 unfiltered
	SELECT * FROM p x WHERE <c> = x.cat ORDER BY x.price DESC LIMIT <n> => price 2 limit=<n> descending unfiltered
	SELECT id AS price, price AS n FROM p WHERE cat = <c> ORDER BY price LIMIT 1 => id 0 limit=1 unfiltered
	SELECT id AS price, price AS n FROM p WHERE cat = <c> ORDER BY p.price LIMIT 1 => price 1 limit=1 unfiltered
	SELECT price FROM p WHERE cat = <c> AND id > 3 ORDER BY price LIMIT 1 => price 0 limit=1
	SELECT price FROM p WHERE cat = <c> AND id = cat ORDER BY price LIMIT 1 => price 0 limit=1
	SELECT price FROM p WHERE cat = <c> ORDER BY price =>
	SELECT price FROM p ORDER BY price LIMIT <n> =>
	SELECT id FROM p WHERE cat = <c> ORDER BY price LIMIT 1 =>
	SELECT -price AS price, p.price AS n FROM p WHERE cat = <c> ORDER BY price LIMIT 1 =>
	SELECT price FROM p WHERE cat = <c> ORDER BY -price LIMIT 1 =>
	SELECT name FROM c WHERE city = <c> ORDER BY name LIMIT 1 =>
	SELECT DISTINCT price FROM p WHERE cat = <c> ORDER BY price LIMIT 1 =>
	SELECT price, COUNT(*) FROM p WHERE cat = <c> ORDER BY price LIMIT 1 =>
	SELECT price, COUNT(*) OVER () FROM p WHERE cat = <c> ORDER BY price LIMIT 1 =>
	SELECT price, (SELECT COUNT(*) FROM p WHERE cat = <c>) FROM p WHERE cat = <c> ORDER BY price LIMIT 1 =>
	SELECT price FROM p WHERE cat = <c> OR id = <c> ORDER BY price LIMIT 1 =>
	SELECT price FROM (SELECT cat, MAX(price) price FROM p GROUP BY cat) p WHERE cat = <c> ORDER BY price LIMIT 1 =>
	SELECT id FROM everyone WHERE city = <c> ORDER BY id LIMIT 1 =>`

func TestWindows(t *testing.T) {
	for line := range strings.Lines(strings.TrimSpace(windowCases)) {
		text, want, _ := strings.Cut(line, "=>")
		result, names, err := analyse(text, "")
		if err != nil {
			t.Fatal(text, err)
		}
		var got string
		if w := result.Window; w != nil {
			got = fmt.Sprintf("%s %d limit=%d", w.Column, w.Field, w.Count)
			if w.CountFrom >= 0 {
				got = fmt.Sprintf("%s %d limit=<%s>", w.Column, w.Field, names[w.CountFrom])
			}
			if w.Descending {
				got += " descending"
			}
			if w.Unfiltered {
				got += " unfiltered"
			}
		}
		if got != strings.TrimSpace(want) {
			t.Errorf("%s: got %q, want %q", strings.TrimSpace(text), got, strings.TrimSpace(want))
		}
	}
}
