package schema

import (
	"math/big"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/yuin/gopher-lua/pm"

	"github.com/tiercel-cache/tiercel/e2e/testenv"
	"github.com/tiercel-cache/tiercel/policy"
)

// follow reads an outline as its documentation says.
func follow(t *testing.T, o policy.Outline, text string) (possible, certain bool) {
	matches := func(pattern string) bool {
		found, err := pm.Find(pattern, []byte(text), 0, 1)
		if err != nil {
			t.Fatalf("%q: %v", pattern, err)
		}
		return len(found) > 0
	}
	number := func(digits string) *big.Int {
		n, _ := new(big.Int).SetString(digits, 10)
		return n
	}
	possible = (o.Shape == "" || matches(o.Shape)) && uint64(len(text)) >= o.MinBytes && (o.Labels == nil || slices.Contains(o.Labels, text)) &&
		(o.MaxChars == 0 || uint64(utf8.RuneCountInString(text)) <= o.MaxChars)
	if n := number(text); o.Max != "" {
		possible = n != nil && n.String() == text && n.Cmp(number(o.Min)) >= 0 && n.Cmp(number(o.Max)) <= 0
	}
	certain = possible && o.Certain != "" && matches(o.Certain)
	text = strings.ToLower(text)
	return possible || slices.ContainsFunc(o.Others, matches), certain
}

func TestOutlinesAgreeWithAccepts(t *testing.T) {
	texts := []string{
		"0", "-7", "127", "128", "-128", "255", "256", "1901", "2024", "1.50", "1e-07", "1e+21", "2024-02-29", "2024-02-29 00:00:00", "2024-02-29 00:00:00.00",
		"-100:00:00", "a", "ab", "é", "a,b", "::1", "10.0.0.1", "123e4567-e89b-12d3-a456-426614174000", "9223372036854775807", "18446744073709551615",
	}
	for _, r := range refusals {
		texts = append(texts, r.texts...)
	}
	columns := refusingColumns(t, testenv.SharedDatabase(t, testenv.MariaDB))
	for _, c := range append(columns, &Column{Kind: UUID}, &Column{Kind: Inet, size: 4}, &Column{Kind: Inet, size: 16}) {
		for _, text := range texts {
			if possible, certain := follow(t, c.Outline(), text); c.Accepts([]byte(text)) && !possible || !c.Accepts([]byte(text)) && certain {
				t.Errorf("%s: %q is said to be possible: %t, and certain: %t", c.Type, text, possible, certain)
			}
		}
	}
}
