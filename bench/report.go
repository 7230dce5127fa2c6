package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"
)

// A row is one case's figures.
type row struct {
	Name, Unit    string
	LowerWins     bool
	Target, Limit float64
	Servers       []string // Tiercel first
	Figures       []float64
}

// ratio is above 1 when Tiercel beats the better peer.
func (r row) ratio() float64 {
	switch {
	case r.Limit > 0:
		return r.Limit / r.Figures[0]
	case r.LowerWins:
		return slices.Min(r.Figures[1:]) / r.Figures[0]
	}
	return r.Figures[0] / slices.Max(r.Figures[1:])
}

func (r row) misses() bool { return r.ratio() < r.Target }

func (r row) group() string {
	group, _, _ := strings.Cut(r.Name, "/")
	return group
}

func (r row) String() string {
	text := fmt.Sprintf("%-36s %6.2fx ", r.Name, r.ratio())
	for i, figure := range r.Figures {
		text += fmt.Sprintf(" %s %9s", r.Servers[i], spell(figure))
	}
	return text + "  " + r.unit()
}

func (r row) unit() string {
	if r.Limit > 0 {
		return r.Unit + ", against a limit of " + spell(r.Limit)
	}
	return r.Unit
}

// spell rounds a figure, and parts its thousands.
func spell(figure float64) string {
	if figure < 10 {
		return strconv.FormatFloat(figure, 'f', 2, 64)
	}
	text := strconv.FormatFloat(figure, 'f', 0, 64)
	for at := len(text) - 3; at > 0; at -= 3 {
		text = text[:at] + "," + text[at:]
	}
	return text
}

func indexOf(rows []row, name string) int {
	return slices.IndexFunc(rows, func(r row) bool { return r.Name == name })
}

// growthRows gives, for each pair of growths that was measured, how many times more an operation costs in the larger.
func growthRows(rows []row) (derived []row) {
	for _, pair := range growths {
		if small, large := indexOf(rows, pair[0]), indexOf(rows, pair[1]); small >= 0 && large >= 0 {
			derived = append(derived, row{Name: "growth/" + pair[1], Unit: "times the cost at a tenth", LowerWins: true, Target: 1,
				Servers: rows[small].Servers, Figures: divide(rows[small].Figures, rows[large].Figures)})
		}
	}
	return derived
}

// gather adds rows to those in a file, where they replace earlier figures of their cases.
func gather(file string, fresh []row) (all []row, err error) {
	text, err := os.ReadFile(file)
	if err == nil {
		err = json.Unmarshal(text, &all)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%s: %w", file, err)
	}
	all = slices.DeleteFunc(all, func(r row) bool { return indexOf(fresh, r.Name) >= 0 })
	all = append(all, fresh...)
	order := map[string]int{}
	for i, c := range wideCases() {
		order[c.name] = i
	}
	slices.SortStableFunc(all, func(a, b row) int { return order[a.Name] - order[b.Name] })
	if text, err = json.Marshal(all); err != nil {
		return nil, err
	}
	return all, os.WriteFile(file, text, 0o600)
}

// report ranks the rows, the worst last, and writes the files that were asked for.
func report(o options, rows []row) (err error) {
	if o.results != "" {
		if rows, err = gather(o.results, rows); err != nil {
			return err
		}
	}
	if len(rows) == 0 {
		return errors.New("no figures to report")
	}
	rows = append(rows, growthRows(rows)...)
	fmt.Println("\nBy ratio to the better peer:")
	missed := 0
	for _, r := range slices.SortedFunc(slices.Values(rows), func(a, b row) int { return byRatio(b, a) }) {
		if fmt.Print(r); r.misses() {
			fmt.Printf("  MISSES %.1f", r.Target)
			missed++
		}
		fmt.Println()
	}
	fmt.Printf("Geometric mean of %d cases: %.2fx\n", len(rows), meanRatio(rows))
	for _, output := range []struct {
		file   string
		render func([]row) string
	}{{o.markdown, markdown}, {o.chart, chart}} {
		if output.file != "" {
			err = errors.Join(err, os.WriteFile(output.file, []byte(output.render(rows)), 0o644))
		}
	}
	if missed > 0 {
		err = errors.Join(err, fmt.Errorf("%d cases missed their targets", missed))
	}
	return err
}

func meanRatio(rows []row) float64 {
	var sum float64
	for _, r := range rows {
		sum += math.Log(r.ratio())
	}
	return math.Exp(sum / float64(len(rows)))
}

func byRatio(a, b row) int { return cmp.Compare(a.ratio(), b.ratio()) }

// groups splits rows wherever the group changes.
func groups(rows []row) (split [][]row) {
	for i, r := range rows {
		if i == 0 || r.group() != rows[i-1].group() {
			split = append(split, nil)
		}
		split[len(split)-1] = append(split[len(split)-1], r)
	}
	return split
}

func (r row) markedRatio() string {
	if r.misses() {
		return fmt.Sprintf("**%.2f**", r.ratio())
	}
	return fmt.Sprintf("%.2f", r.ratio())
}

// markdown is a summary of the groups, and then a table for each.
func markdown(rows []row) string {
	var page strings.Builder
	page.WriteString("| Group | Cases | Mean ratio | Lowest | Its case | Highest |\n|---|--:|--:|--:|---|--:|\n")
	for _, group := range groups(rows) {
		lowest := slices.MinFunc(group, byRatio)
		fmt.Fprintf(&page, "| `%s` | %d | %.2f | %s | `%s` | %.2f |\n", lowest.group(), len(group), meanRatio(group), lowest.markedRatio(),
			strings.TrimPrefix(lowest.Name, lowest.group()+"/"), slices.MaxFunc(group, byRatio).ratio())
	}
	for _, group := range groups(rows) {
		fmt.Fprintf(&page, "\n### %s\n", group[0].group())
		for i, r := range group {
			if i == 0 || r.unit() != group[i-1].unit() || !slices.Equal(r.Servers, group[i-1].Servers) {
				fmt.Fprintf(&page, "\n| In %s | %s | Ratio |\n|---|%s--:|\n", r.unit(), strings.Join(r.Servers, " | "), strings.Repeat("--:|", len(r.Servers)))
			}
			fmt.Fprintf(&page, "| `%s` |", strings.TrimPrefix(r.Name, r.group()+"/"))
			for _, figure := range r.Figures {
				fmt.Fprintf(&page, " %s |", spell(figure))
			}
			fmt.Fprintf(&page, " %s |\n", r.markedRatio())
		}
	}
	return page.String()
}
