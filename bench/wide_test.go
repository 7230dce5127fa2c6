package main

import (
	"bufio"
	"encoding/xml"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tiercel-cache/tiercel/app/apptest"
)

func TestEveryTemplateGetsItsAnswers(t *testing.T) {
	c, err := dial(apptest.Start(t, "", "--persistence", "none").Addr, patience)
	if err != nil {
		t.Fatal(err)
	}
	defer c.Close()
	named := map[string]bool{}
	for _, w := range slices.Concat(wideCases(), scalingCases()) {
		if w.gauge != nil && w.gauge.unit == tenfold.unit {
			w.name = scalingPrefix + "/" + w.name
		}
		if named[w.name] {
			t.Errorf("two cases are named %s", w.name)
		}
		if named[w.name] = true; w.commands == "" || w.gauge == redisBenchmark || w.subscribers > 0 {
			continue
		}
		d, operation := w.data, parseTemplate(w.commands)
		d.keys, d.elements, d.size = min(d.keys, 2), min(d.elements, 11), min(d.size, 100)
		b := batch{needed: operation.needed}
		b.add(d.operations(operation).next(d.keys*d.elements-1, 0, ""))
		if err = c.do(flushEverything); err == nil {
			err = c.fill(d.filling())
		}
		if err == nil {
			err = c.exchange(b)
		}
		if err != nil {
			t.Fatalf("%s: %v", w.name, err)
		}
	}
	for _, pair := range growths {
		if !named[pair[0]] || !named[pair[1]] {
			t.Errorf("%v are not both cases", pair)
		}
	}
}

func TestEmptyRepliesAreWrong(t *testing.T) {
	for reply, empty := range map[string]bool{
		"$-1": true, "*-1": true, "_": true, "*0": true, "%0": true, "~0": true, ":0": true, "$0\r\n": true, "*2\r\n$1\r\na\r\n$-1": true,
		"+OK": false, ":-1": false, ":10": false, "$1\r\n0": false, ",0": false, "*2\r\n:0\r\n*0": false, "%1\r\n$1\r\na\r\n,0.5": false,
	} {
		c := client{in: bufio.NewReader(strings.NewReader(reply + "\r\n"))}
		if err := c.receive(batch{replies: 1, needed: []bool{true}}); (err != nil) != empty || c.in.Buffered() > 0 {
			t.Errorf("%q: %v, with %d bytes unread", reply, err, c.in.Buffered())
		}
	}
}

func TestChoosingWideCases(t *testing.T) {
	if chosen, err := chooseWide([]string{"wide/strings/get", "wide/connections/500"}); err != nil || len(chosen) != 2 {
		t.Errorf("chose %d cases: %v", len(chosen), err)
	}
	if _, err := chooseWide([]string{"wide/strings", "wide/str"}); err == nil {
		t.Error("part of a name was accepted")
	}
}

func TestReportGathersRuns(t *testing.T) {
	file, servers := filepath.Join(t.TempDir(), "results.json"), []string{"tiercel", "redis", "valkey"}
	var rows []row
	for _, r := range []row{
		{Name: "keyspace/10m/get", Figures: []float64{1, 1, 1}},
		{Name: "keyspace/1m/get", Figures: []float64{4000, 1000, 2000}},
		{Name: "keyspace/10m/get", Figures: []float64{1000, 500, 1250}},
	} {
		var err error
		r.Servers, r.Target = servers, 0.9
		if rows, err = gather(file, []row{r}); err != nil {
			t.Fatal(err)
		}
	}
	rows = append(rows, growthRows(rows)...)
	want := "| `1m/get` | 4,000 | 1,000 | 2,000 | 2.00 |\n| `10m/get` | 1,000 | 500 | 1,250 | **0.80** |\n"
	if page := markdown(rows); !strings.Contains(page, want) || !strings.Contains(page, "| 4.00 | 2.00 | 1.60 | **0.40** |") {
		t.Errorf("got\n%s", page)
	}
	var drawn struct {
		Dots []string `xml:"circle>title"`
	}
	if err := xml.Unmarshal([]byte(chart(rows)), &drawn); err != nil || len(drawn.Dots) != 3 {
		t.Errorf("drew %v: %v", drawn.Dots, err)
	}
}
