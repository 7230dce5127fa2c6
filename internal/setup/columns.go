package setup

import (
	"regexp"
	"slices"
	"strings"

	"github.com/tiercel-cache/tiercel/sync/schema"
)

var (
	wordStart = regexp.MustCompile(`([a-z0-9])([A-Z])`)
	// secretName matches a name in snake case: long words anywhere, and short ones whole.
	secretName = regexp.MustCompile(`pass_?(word|wd|phrase|code|hash)|secret|token|credential|encrypted|(api|access|private|session|auth|signing|license|activation|reset)_?key|` +
		`(recovery|backup|reset|verification|auth)_codes?|card_?(number|num|no)|credit_?card|social_?security|passport|id_?card|` +
		`(^|_)(pass|pwd|pw|salt|hash|digest|ssn|cvv|cvc|otp|totp|pin|iban|jwt)(\d|_|$)`)
)

// isSecret guesses from a column's name. A time, a flag or a reference is only about a secret.
func isSecret(c *schema.Column) bool {
	name := strings.ToLower(wordStart.ReplaceAllString(c.Name, "${1}_$2"))
	about := slices.Contains([]schema.Kind{schema.Date, schema.DateTime, schema.Timestamp, schema.Bit, schema.Enum}, c.Kind) ||
		strings.HasPrefix(c.Type, "tinyint") || c.Kind == schema.Integer && strings.HasSuffix(name, "_id")
	return !about && secretName.MatchString(name)
}

// omits says why a column is written as a comment, or returns "".
func (p *proposal) omits(c *schema.Column) string {
	switch {
	case slices.Contains(p.key, c.Name):
		return ""
	case isSecret(c):
		return "may be a secret"
	case c.Kind == schema.Opaque || strings.Contains(c.Type, "blob") && c.Kind == schema.Binary:
		return c.Type + ", would be base64"
	case c.Invisible:
		return "invisible"
	}
	return ""
}
