package main

import (
	"math"
	"strings"
	"testing"

	"github.com/tiercel-cache/tiercel/e2e/testenv"
)

func connect(t *testing.T) *client {
	t.Helper()
	c, err := dial(testenv.StartRedis(t, testenv.Redis).Addr, patience)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = c.Close() })
	return c
}

func TestEveryWorkloadRunsOnRedis(t *testing.T) {
	c := connect(t)
	for name, w := range workloads {
		w.keys = 20
		b := batch{needed: []bool{storesStrings[name]}}
		for id := range w.keys {
			b.add(w.next(id, id, value(id)))
		}
		if err := c.fill(w); err != nil {
			t.Fatalf("filling %s: %v", name, err)
		}
		if err := c.exchange(b); err != nil || c.in.Buffered() > 0 {
			t.Fatalf("%s: %v, %d bytes unread", name, err, c.in.Buffered())
		}
	}
	if err := c.verifyStrings(20); err != nil {
		t.Error(err)
	}
}

func TestWrongAnswersFailTheRun(t *testing.T) {
	c := connect(t)
	if err := c.verifyStrings(1); err == nil {
		t.Error("a missing key passed")
	}
	var b batch
	b.add(set(0, strings.ToUpper(value(0))))
	b.add(one("NOSUCH"))
	if err := c.exchange(b); err == nil || !strings.Contains(err.Error(), "unknown command") {
		t.Errorf("an error reply gave %v", err)
	}
	if err := c.verifyStrings(1); err == nil {
		t.Error("a wrong value passed")
	}
}

func TestVerdicts(t *testing.T) {
	peers := []result{{figure: 100, throughput: 100, p99: 1}, {figure: 200, throughput: 200, p99: 1}}
	for _, c := range []struct {
		name  string
		ours  result
		ratio float64
		holds bool
	}{
		{"get/64", result{figure: 400, throughput: 200, p99: 1}, 2, true},
		{"get/64", result{figure: 380, throughput: 200, p99: 1}, 1.9, false},
		{"get/64", result{figure: 400, throughput: 100, p99: 1}, 2, false},
		{"get/64", result{figure: 400, throughput: 200, p99: 2}, 2, false},
		{"memory", result{figure: 80}, 1.25, true},
		{"memory", result{figure: 125}, 0.8, false},
	} {
		cases, err := parseCases([]string{c.name})
		if err != nil {
			t.Fatal(err)
		}
		if v := cases[0].judge(c.ours, peers); math.Abs(v.ratio-c.ratio) > 1e-9 || v.holds != c.holds {
			t.Errorf("%s with %+v: got %+v", c.name, c.ours, v)
		}
	}
}

func TestBadCasesAreRefused(t *testing.T) {
	for _, name := range []string{"get", "get/0", "get/16/skew", "nosuch/16"} {
		if _, err := parseCases([]string{name}); err == nil {
			t.Errorf("accepted %s", name)
		}
	}
}
