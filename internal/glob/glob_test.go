package glob

import (
	"math/rand/v2"
	"strings"
	"testing"
)

// byDefinition tries every length for every star.
func byDefinition(pattern, text []byte) bool {
	switch {
	case len(pattern) == 0:
		return len(text) == 0
	case pattern[0] == '*':
		return byDefinition(pattern[1:], text) || len(text) > 0 && byDefinition(pattern, text[1:])
	case len(text) == 0:
		return false
	}
	size, ok := matchOne(pattern, text[0])
	return ok && byDefinition(pattern[size:], text[1:])
}

func TestMatch(t *testing.T) {
	for _, c := range []struct {
		pattern, text string
		want          bool
	}{
		{"", "", true}, {"*", "", true}, {"**", "", false}, {"", "a", false},
		{"h?llo", "hello", true}, {"h[^e]llo", "hello", false}, {"h[b-a]llo", "hallo", true},
		{`a\*`, "a*", true}, {`a\*`, "ab", false}, {`*\`, `a\`, true}, {"*[*]*", "a*b", true},
		{"user:*:name", "user:7:name", true}, {"a*a", "a", false}, {"*ab*ab", "abab", true},
	} {
		if got := Match([]byte(c.pattern), []byte(c.text)); got != c.want {
			t.Errorf("Match(%q, %q) = %v", c.pattern, c.text, got)
		}
	}
}

func TestMatchFollowsTheDefinition(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	spell := func(letters string, length int) (text []byte) {
		for range length {
			text = append(text, letters[random.IntN(len(letters))])
		}
		return text
	}
	for range 100_000 {
		pattern, text := spell(`aaabb****??[]^-\`, random.IntN(9)), spell(`aaaabbb*[\`, 1+random.IntN(7))
		if got := Match(pattern, text); got != byDefinition(pattern, text) {
			t.Fatalf("Match(%q, %q) = %v", pattern, text, got)
		}
	}
}

// A matcher that retries would take hours over any of these.
func TestHardPatternsEnd(t *testing.T) {
	text, long := []byte(strings.Repeat("a", 4<<20)), strings.Repeat("a", 1<<20)
	for _, pattern := range []string{strings.Repeat("a*", 50_000) + "b", "*" + long + "b", "*" + long + "b*", "*" + long + "?b"} {
		if Match([]byte(pattern), text) {
			t.Errorf("%.20q... matches", pattern)
		}
	}
}

func TestSiftingFindsTheFirstPlace(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	items := []string{"?", "a", "[ac]", "[^b]", `\a`}
	for range 60 {
		var part string
		width := 1 + random.IntN(200)
		for range width - 1 {
			part += items[random.IntN(len(items))]
		}
		part += "b"
		text := []byte(strings.Repeat("a", width+random.IntN(70_000)))
		for range random.IntN(3) {
			text[random.IntN(len(text))] = 'b'
		}
		want := -1
		for end := width - 1; end < len(text) && want < 0; end++ {
			if text[end] == 'b' && Match([]byte(part), text[end+1-width:end+1]) {
				want = end + 1 - width
			}
		}
		if got := index(text, []byte(part), width, false); got != want {
			t.Fatalf("%q in %d bytes: at %d, want %d", part, len(text), got, want)
		}
	}
}
