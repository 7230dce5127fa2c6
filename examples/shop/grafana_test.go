package main

import (
	"encoding/json"
	"io"
	"net/http"
	"os"
	"regexp"
	"strings"
	"testing"
)

var (
	metricInQuery = regexp.MustCompile(`(\w+)\{instance=~"\$instance"(?:,([^}]*))?\}`)
	labelsInQuery = regexp.MustCompile(`by \(([^)]*)\)`)
)

// testGrafana holds the dashboard's metrics, and the labels that it picks and groups them by, to what
// Tiercel exports after the tour.
func (r *rig) testGrafana(t *testing.T) {
	var dashboard struct {
		Panels []struct{ Targets []struct{ Expr string } }
	}
	file, err := os.ReadFile("../deploy/grafana.json")
	if err == nil {
		err = json.Unmarshal(file, &dashboard)
	}
	if err != nil || len(dashboard.Panels) == 0 {
		t.Fatal("no panels:", err)
	}
	exported := r.scrape(t)
	for _, panel := range dashboard.Panels {
		for _, query := range panel.Targets {
			uses := metricInQuery.FindAllStringSubmatch(query.Expr, -1)
			if len(uses) == 0 || len(uses) != strings.Count(query.Expr, "tiercel_") {
				t.Errorf("a metric without the instance filter in %s", query.Expr)
			}
			var labels []string
			if grouping := labelsInQuery.FindStringSubmatch(query.Expr); grouping != nil {
				labels = strings.Split(grouping[1], ", ")
			}
			for _, use := range uses {
				for _, label := range append(labels, use[2]) {
					if !regexp.MustCompile(`(?m)^` + use[1] + `\b.*` + label).Match(exported) {
						t.Errorf("/metrics has no %s{%s}", use[1], label)
					}
				}
			}
		}
	}
}

func (r *rig) scrape(t *testing.T) []byte {
	reply, err := http.Get("http://" + r.adminAddr + "/metrics")
	if err != nil {
		t.Fatal(err)
	}
	defer reply.Body.Close()
	exported, err := io.ReadAll(reply.Body)
	if err != nil {
		t.Fatal(err)
	}
	return exported
}
