package syntax

import (
	"strings"
	"testing"

	"github.com/tiercel-cache/tiercel/internal/command"
)

// spell is the inverse of Of, but for the brackets around choices.
func spell(arguments []Argument, separator string) string {
	var parts []string
	for _, a := range arguments {
		text := a.Name
		switch a.Kind {
		case Token:
			text = ""
		case OneOf:
			text = spell(a.Parts, "|")
		case Block:
			text = spell(a.Parts, " ")
		case Key, Value:
		}
		if a.Flags&(Multiple|MultipleToken) == Multiple && a.Token != "" {
			text += "..."
		}
		text = strings.TrimSpace(a.Token + " " + text)
		if a.Flags&Optional != 0 {
			text = "[" + text + "]"
		}
		if a.Flags&MultipleToken != 0 || (a.Flags&Multiple != 0 && a.Token == "") {
			text += "..."
		}
		parts = append(parts, text)
	}
	return strings.Join(parts, separator)
}

func TestSyntaxSurvivesParsing(t *testing.T) {
	withoutGroups := strings.NewReplacer("(", "", ")", "")
	for _, s := range command.All() {
		if got, want := spell(Of(s), " "), withoutGroups.Replace(s.Syntax); got != want {
			t.Errorf("%s: got %q, want %q", s, got, want)
		}
	}
}
