package derive

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tiercel-cache/tiercel/internal/sqltext"
	"github.com/tiercel-cache/tiercel/sync/mysql/schema"
	"github.com/tiercel-cache/tiercel/sync/source"
)

// fakeCatalog makes each table once, with its first column as its primary key. A column is an integer unless
// its name has a type after a colon, and a ? lets it be NULL.
type fakeCatalog map[string]*schema.Table

var views = map[string]string{
	"sold":     "select `db`.`c`.`id` AS `id`,`db`.`c`.`name` AS `name`,`db`.`c`.`city` AS `city`,sum(`db`.`o`.`total`) AS `n` from (`db`.`c` left join `db`.`o` on((`db`.`o`.`cid` = `db`.`c`.`id`))) group by `db`.`c`.`id`",
	"everyone": "select `db`.`c`.`id` AS `id`,`db`.`c`.`name` AS `name`,`db`.`c`.`city` AS `city` from `db`.`c`",
	"hidden":   "",
	"loop":     "select `loop`.`id` AS `id` from `db`.`loop`",
}

var shop = newCatalog(`
	c id name:ci city?
	o id cid? total
	i id oid pid qty
	p id cat price secret!
	tr pid locale:ci text:ci
	tag code:bin id at:timestamp
	emp id boss? name:ci
	tc id tenant name:ci
	tn id tenant cid
	sold who name:ci city n
	everyone id name:ci city
	hidden id
	loop id`)

func newCatalog(text string) fakeCatalog {
	catalog := fakeCatalog{}
	for line := range strings.Lines(strings.TrimSpace(text)) {
		words := strings.Fields(line)
		t := &schema.Table{Name: source.TableName{Database: "db", Table: words[0]}}
		for _, word := range words[1:] {
			name, kind, _ := strings.Cut(strings.TrimRight(word, "?!"), ":")
			c := schema.BigInteger(name, false)
			if kind == "timestamp" {
				c = &schema.Column{Name: name, Kind: schema.Timestamp, Type: kind}
			} else if kind != "" {
				c = &schema.Column{Name: name, Kind: schema.Text, Type: "varchar(9)", Collation: kind}
			}
			c.Nullable, c.Invisible = strings.HasSuffix(word, "?"), strings.HasSuffix(word, "!")
			t.Columns = append(t.Columns, c)
		}
		if _, t.View = views[words[0]]; words[0] != "tr" {
			t.Unique = [][]string{{t.Columns[0].Name}}
		}
		catalog[words[0]] = t
	}
	return catalog
}

func (c fakeCatalog) Table(name source.TableName) (*schema.Table, string, error) {
	return c[name.Table], views[name.Table], nil
}

// analyse takes the query's placeholders, in alphabetical order, for the key's.
func analyse(text, sqlMode string) (result *Result, names []string, _ error) {
	query, err := sqltext.Parse(text)
	if err != nil {
		return nil, nil, err
	}
	names = slices.Compact(slices.Sorted(slices.Values(query.Params)))
	result, err = Derive(Query{Text: query, Database: "db", SQLMode: sqlMode, Names: names, Types: make([]*schema.Column, len(names))}, shop)
	return result, names, err
}

// brief writes a rule as table, its ties, and each hop with its links; * stands for neither.
func brief(r *Rule, names []string) string {
	ties := func(ties []Tie) (text string) {
		for _, t := range ties {
			text += fmt.Sprintf(" %s=<%s>", t.Column.Name, names[t.Placeholder])
		}
		return text
	}
	text := ties(r.Ties)
	for _, hop := range r.Hops {
		for _, link := range hop.On {
			text += fmt.Sprintf(" %s>%s.%s", link.From.Name, hop.Table.Name.Table, link.To.Name)
		}
	}
	if text += ties(r.Found); text == "" {
		text = " *"
	}
	return r.Table.Name.Table + text
}
