package shard

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/tiercel-cache/tiercel/internal/sqltext"
)

func layoutOf(patterns ...string) (*Layout, error) {
	l := &Layout{Placeholder: func(name string) int { return slices.Index([]string{"id", "a", "b"}, name) }}
	for _, text := range patterns {
		template, err := sqltext.TableTemplate(text, l.IsPlaceholder)
		if err != nil {
			return nil, err
		}
		for _, pattern := range template.Tables {
			if err := l.Add(pattern); err != nil {
				return nil, err
			}
		}
	}
	return l, nil
}

func listing(ignoresCase bool, tables ...string) Lister {
	return func(string, string) (names []sqltext.Name, _ bool, _ error) {
		for _, table := range tables {
			database, name, _ := strings.Cut(table, ".")
			names = append(names, sqltext.Name{Database: database, Name: name})
		}
		return names, ignoresCase, nil
	}
}

func TestFind(t *testing.T) {
	for _, c := range []struct{ patterns, tables, want string }{
		{"s_<id % 4>", "d.s_0 d.s_01 d.s_0003 d.s_4 d.s_ d.s_-1 d.s_1x d.S_2 d.xs_2", "[0] s_0; [1] s_01; [3] s_0003"},
		{"s_<id / 100>", "d.s_7 d.s_99999999999999999999", "[7] s_7"},
		{"t_<a>.x", "t_a.x t_b-c.x t_.x t_d.y u_e.x", "[a] t_a.x; [b-c] t_b-c.x"},
		{"<a>.user", "mysql.user sys.user shop.user", "[shop] shop.user"},
		{"t_<a>.x,t_<a>.y", "t_a.x t_a.y t_b.x t_c.y", "[a] t_a.x, t_a.y"},
		{"t_<a>.x_<a>", "t_a.x_a t_a.x_b", "[a] t_a.x_a"},
		{"s_<a>_<id % 2>", "d.s_e_u_1 d.s_e_2", "[e_u 1] s_e_u_1"},
		{"s_<a>_<b>", "d.s_x_y_z", "[x y_z] s_x_y_z; [x_y z] s_x_y_z"},
		{"d<id % 4 / 2>.s<id % 4>", "d0.s1 d1.s02 d2.s3", "[0 1] d0.s1; [1 2] d1.s02"},
		{"s<id % 2>,i<id%2>", "d.s0 d.s1 d.i00", "[0] s0, i00"},
		{"s<id % 2>", "d.s0 d.s1 d.s01", "[0] s0; both s1 and s01 match; drop or rename one"},
	} {
		l, err := layoutOf(strings.Split(c.patterns, ",")...)
		if err != nil {
			t.Fatal(err)
		}
		places, conflicts, err := l.Find(listing(false, strings.Fields(c.tables)...))
		var got []string
		for _, p := range places {
			got = append(got, fmt.Sprint(p.Values, " ", &p))
		}
		for _, conflict := range conflicts {
			got = append(got, conflict)
		}
		if err != nil || strings.Join(got, "; ") != c.want {
			t.Errorf("%s: got %q, %v, want %s", c.patterns, got, err, c.want)
		}
	}
}

func TestServerThatIgnoresCase(t *testing.T) {
	l, _ := layoutOf("T_<a>.Account")
	if places, _, _ := l.Find(listing(true, "t_x.account")); len(places) != 1 || places[0].String() != "t_x.account" {
		t.Errorf("got %v", places)
	}
}

func TestTooMany(t *testing.T) {
	var tables []string
	for i := range 300 {
		tables = append(tables, fmt.Sprint("d.x", i), fmt.Sprint("d.y", i))
	}
	l, _ := layoutOf("x<a>", "y<b>")
	if _, _, err := l.Find(listing(false, tables...)); !strings.Contains(fmt.Sprint(err), "more than 65536") {
		t.Errorf("got %v", err)
	}
}

func TestGaps(t *testing.T) {
	l, _ := layoutOf("t_<a>.s<id % 2>")
	places, _, _ := l.Find(listing(false, "t_x.s0", "t_x.s1", "t_y.s0"))
	if got := l.Gaps(places); !slices.Equal(got, []string{"<a> = y and <id % 2> = 1"}) {
		t.Errorf("got %q", got)
	}
}

func TestRoutes(t *testing.T) {
	l, _ := layoutOf("t_<a>.s<id / 10 % 64>")
	for id, want := range map[string]string{
		"0": "x 0 ", "659": "x 1 ", "18446744073709551615": "x 25 ", "18446744073709551616": "x  ", "-5": "x  ",
		"": "", "-": "", "1x": "", "+1": "", "1.0": "",
	} {
		route, ok := l.AppendRoute(nil, [][]byte{[]byte(id), []byte("x")})
		if ok != (want != "") || ok && strings.ReplaceAll(string(route), "\x00", " ") != want {
			t.Errorf("%q: got %q, %v, want %q", id, route, ok, want)
		}
	}
}

func TestRefusals(t *testing.T) {
	for pattern, want := range map[string]string{
		"<a>": "not a pattern", "d.<a>": "any table", "s_<a><b>": "text before it", "s_<id % 0>": "positive integer", "s_<id %>": "positive integer",
		"s_<id 4>": "positive integer", "s_<id % / 4 2>": "positive integer", "s_<id/2/2/2/2>": "up to 3", "s<a>_<b>_<id>_<a>": "more than 3",
		"s-<a>": "backticks", "a.b.c<a>": "backticks", "s_<ids % 4>": "not in the key", "t_<tenant>.x": "not in the key",
	} {
		if _, err := layoutOf(pattern); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: got %v, want %q", pattern, err, want)
		}
	}
}

// FuzzFind checks that a place holds only the table that was listed, and that its route is its values'.
func FuzzFind(f *testing.F) {
	f.Add("t_<a>.s_<id % 64>", "t_x.s_07")
	f.Add("`d-<a>`.`<b>``x`", "d-1.2`x")
	f.Fuzz(func(t *testing.T, pattern, table string) {
		l, err := layoutOf(pattern)
		if err != nil || len(l.tables) == 0 || len(table) > 64 {
			return
		}
		places, _, _ := l.Find(listing(false, table))
		l.Gaps(places)
		for _, p := range places {
			if !strings.HasSuffix(table, p.String()) {
				t.Errorf("%q made %s of %q", pattern, &p, table)
			}
			if route, _ := l.AppendRoute(nil, valuesOf(l, &p)); !l.IsNumber(0) && !l.IsNumber(1) && !l.IsNumber(2) && string(route) != p.Route() {
				t.Errorf("%q routes the keys of %q to %q", pattern, p.Route(), route)
			}
		}
	})
}

func valuesOf(l *Layout, p *Place) (values [][]byte) {
	for i := range 3 {
		text, _ := l.Text(p, i)
		values = append(values, []byte(text))
	}
	return values
}
