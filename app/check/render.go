package check

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/tiercel-cache/tiercel/app/config"
	"github.com/tiercel-cache/tiercel/internal/sqltext"
	"github.com/tiercel-cache/tiercel/sync/mysql/schema"
)

const preamble = `# Written by tiercel init from the database %s.
#   tiercel check --config FILE    tests it against the database
#   tiercel --config FILE          serves it; policies reload when the file changes

# Where the application's Redis client connects. Beyond loopback, set a password too.
listen: [127.0.0.1:6379]
#password: ${REDIS_PASSWORD}

# The dashboard, probes and Prometheus metrics.
admin: 127.0.0.1:9379

# A read that starts this long after a commit never gets the value from before it.
max_lag: 2s

# The primary. ${NAME} reads the environment.
mysql:
%s
# One policy for each primary or unique key. GET gives the row as a JSON object with the
# columns listed, and a change to the row drops the copy. MySQL owns these keys and writes
# to them are refused, so remove or rename a policy whose keys the application already uses.
# Its values there would be hidden, and kept.
# Check the columns: secrets were only guessed from their names.
policies:
`

// renderMySQL returns the settings without which the database would not be reached, or not be served.
func renderMySQL(settings *config.MySQL, writtenURL string) string {
	text := "  url: " + strconv.Quote(writtenURL) + "\n"
	if settings.PasswordFile != "" {
		text += "  password_file: " + strconv.Quote(strings.ReplaceAll(settings.PasswordFile, "${", "$${")) + "\n"
	}
	if settings.IsPrimary {
		text += "  is_primary: true\n"
	}
	return text
}

func render(database, mysqlSettings string, proposals []*proposal) Draft {
	var out strings.Builder
	var draft Draft
	fmt.Fprintf(&out, preamble, printable(database), mysqlSettings)
	tables := map[*schema.Table]bool{}
	for i, p := range proposals {
		if i > 0 {
			out.WriteString("\n")
		}
		margin := "  "
		if p.leftOut != "" {
			margin = "  #"
			fmt.Fprintf(&out, "  # Left out (table %s): %s.\n", printable(p.table.Name.Table), printable(p.leftOut))
		} else {
			draft.Policies++
			tables[p.table] = true
		}
		if p.key != nil {
			for _, line := range p.lines() {
				out.WriteString(margin + line + "\n")
			}
		}
	}
	draft.YAML, draft.Tables = out.String(), len(tables)
	return draft
}

func (p *proposal) lines() []string {
	lines := []string{"- key: " + scalar(p.pattern), "  table: " + scalar(tableText(p.table.Name.Table)), "  load: json", "  columns:"}
	for _, column := range p.table.Columns {
		if why := p.omits(column); why != "" {
			lines = append(lines, "    #- "+scalar(column.Name)+"   # "+why)
		} else {
			lines = append(lines, "    - "+scalar(column.Name))
		}
	}
	return lines
}

var plainName = regexp.MustCompile(`^[A-Za-z_]\w*$`)

// tableText is a table's name as a policy writes it.
func tableText(name string) string {
	if plainName.MatchString(name) {
		return name
	}
	return sqltext.Quote(name)
}

// scalar writes text so that the config reads it back unchanged. Go's escapes are also YAML's.
func scalar(text string) string {
	if plainName.MatchString(text) && !strings.EqualFold(text, "null") {
		return text
	}
	return strconv.Quote(strings.ReplaceAll(text, "${", "$${"))
}
