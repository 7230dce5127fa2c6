package loader

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/tiercel-cache/tiercel/policy"
	"github.com/tiercel-cache/tiercel/sync/source"
)

// applyFormat gives the fields of some columns the policy's `format`.
func (p *plan) applyFormat(fields []field, columns []resultColumn) {
	format := p.policy.Format
	for i, column := range columns {
		f := &fields[i]
		switch {
		case format.Booleans && p.isBoolean(column):
			f.encoding = asBoolean
			if column.kind == "BIT" {
				f.encoding = asBooleanBit
			}
		case format.BigintStrings && strings.HasSuffix(column.kind, "BIGINT"):
			f.encoding = asQuotedNumber
		}
		if format.CamelCase && !f.hidden {
			f.setName(camelCase(column.name))
		}
	}
}

// isBoolean goes by the tables' columns of the name that is selected, since the driver does not tell a TINYINT's width.
func (p *plan) isBoolean(column resultColumn) (found bool) {
	if column.kind != "BIT" && !strings.HasSuffix(column.kind, "TINYINT") {
		return false
	}
	for _, name := range p.aliases.Origins(strings.ToLower(column.name)) {
		for _, table := range p.tables {
			if c, err := table.Column(name); err == nil {
				if !c.IsBoolean() {
					return false
				}
				found = true
			}
		}
	}
	return found
}

// checkNames refuses columns of one name, where the value shows names.
func (p *plan) checkNames(fields []field) error {
	if load := p.policy.Load; !load.IsJSON() && load != policy.LoadHash {
		return nil
	}
	taken := make(map[string]bool, len(fields))
	for _, f := range fields {
		switch {
		case f.hidden:
		case !taken[string(f.name)]:
			taken[string(f.name)] = true
		case p.policy.Format.CamelCase:
			return source.Misfit("format: camel_case names two columns %s; leave one out, or rename it with AS", f.name)
		default:
			return source.Misfit("load: %s names each column, and the query has two named %s; leave one out, or rename it with AS", p.policy.Load, f.name)
		}
	}
	return nil
}

// camelCase turns type_id, TYPE_ID and TypeId into typeId. Underscores at the start stay.
func camelCase(name string) string {
	rest := strings.TrimLeft(name, "_")
	camel := name[:len(name)-len(rest)]
	for i, word := range strings.FieldsFunc(rest, func(r rune) bool { return r == '_' }) {
		if word == strings.ToUpper(word) {
			word = strings.ToLower(word)
		}
		first, size := utf8.DecodeRuneInString(word)
		if first = unicode.ToUpper(first); i == 0 {
			first = unicode.ToLower(first)
		}
		camel += string(first) + word[size:]
	}
	return camel
}
