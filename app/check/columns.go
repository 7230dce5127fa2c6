package check

import (
	"slices"
	"strings"

	"github.com/tiercel-cache/tiercel/internal/sqltext"
	"github.com/tiercel-cache/tiercel/sync/mysql/schema"
)

// omits says why a column is written as a comment, or returns "".
func (p *proposal) omits(c *schema.Column) string {
	switch {
	case slices.Contains(p.key, c.Name):
		return ""
	case p.table.LooksSecret(c):
		return "may be a secret"
	case sqltext.Volatile(c.Expression) != "":
		return "changes while the row does not, so it needs a ttl"
	case c.Kind == schema.Opaque || strings.Contains(c.Type, "blob") && c.Kind == schema.Binary:
		return c.Type + ", would be base64"
	case c.Invisible:
		return "invisible"
	}
	return ""
}
