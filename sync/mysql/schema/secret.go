package schema

import (
	"regexp"
	"slices"
	"strings"
)

// secretWords count anywhere in a name in snake case.
const secretWords = `pass_?(word|wd|phrase|code|hash)|secret|token|credential|encrypted|` +
	`(api|access|private|session|auth|signing|license|activation|reset|encryption|ssh)_?key|` +
	`(recovery|backup|reset|verification|auth|authorization)_codes?|card_?(number|num|no)|credit_?card|social_?security|passport|id_?card`

var (
	wordStart    = regexp.MustCompile(`([a-z0-9])([A-Z])`)
	secretColumn = regexp.MustCompile(secretWords + `|(^|_)(pass|pwd|pw|salt|hash|digest|ssn|cvv|cvc|otp|totp|pin|iban|jwt)(\d|_|$)`)
	idOrCount    = regexp.MustCompile(`(^|_)(id|count|tokens)$`)
	secretTable  = regexp.MustCompile(secretWords + `|(^|_)(sessions?|t?otps?|jwts?|mfa|2fa|oauth2?)(_|$)|(^|_)keys$`)
)

// nameWords returns a name in snake case, without the secretary that only sounds like a secret.
func nameWords(name string) string {
	return strings.ReplaceAll(strings.ToLower(wordStart.ReplaceAllString(name, "${1}_$2")), "secretar", "")
}

// LooksSecret guesses from the names of a column and its table, since in `api_keys` or `sessions` the
// secret is called `key` or `payload`. A time, a flag, a count or a row's number is only about a secret.
func (t *Table) LooksSecret(c *Column) bool {
	name := nameWords(c.Name)
	about := slices.Contains([]Kind{Date, DateTime, Timestamp, Bit, Enum}, c.Kind) ||
		strings.HasPrefix(c.Type, "tinyint") || c.Kind == Integer && idOrCount.MatchString(name)
	return !about && (secretColumn.MatchString(name) || secretTable.MatchString(nameWords(t.Name.Table)))
}
