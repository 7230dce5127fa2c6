package catalog

import (
	"strings"
	"testing"

	"github.com/tiercel-cache/tiercel/internal/command"
)

// spell is the inverse of argumentsOf, but for the brackets around choices.
func spell(arguments []argument, separator string) string {
	var parts []string
	for _, a := range arguments {
		text := a.name
		switch a.kind {
		case kindToken:
			text = ""
		case kindOneOf:
			text = spell(a.parts, "|")
		case kindBlock:
			text = spell(a.parts, " ")
		case kindKey, kindValue:
		}
		if a.flags&(multiple|multipleToken) == multiple && a.token != "" {
			text += "..."
		}
		text = strings.TrimSpace(a.token + " " + text)
		if a.flags&optional != 0 {
			text = "[" + text + "]"
		}
		if a.flags&multipleToken != 0 || (a.flags&multiple != 0 && a.token == "") {
			text += "..."
		}
		parts = append(parts, text)
	}
	return strings.Join(parts, separator)
}

func TestSyntaxSurvivesParsing(t *testing.T) {
	withoutGroups := strings.NewReplacer("(", "", ")", "")
	for _, s := range command.All() {
		if got, want := spell(argumentsOf(s), " "), withoutGroups.Replace(s.Syntax); got != want {
			t.Errorf("%s: got %q, want %q", s, got, want)
		}
	}
}
