package schema

import (
	"context"
	"database/sql"
	"fmt"
	"testing"
	"time"

	"github.com/tiercel-cache/tiercel/e2e/testenv"
	"github.com/tiercel-cache/tiercel/sync/source"
)

type countingQuerier struct {
	*sql.DB
	queries int
}

func (c *countingQuerier) QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error) {
	c.queries++
	return c.DB.QueryContext(ctx, query, args...)
}

func TestAlikeReadsWhatReadTableDoes(t *testing.T) {
	testenv.EachDatabase(t, func(t *testing.T, db *testenv.Database) {
		const columns = "id INT AUTO_INCREMENT PRIMARY KEY, name VARCHAR(9), kind ENUM('a', 'b'), doc JSON, twice INT AS (LENGTH(name))"
		var alike Alike
		for i, c := range []struct {
			rest  string
			known bool
		}{
			{")", false}, {") AUTO_INCREMENT = 77", true}, {") COLLATE utf8mb4_bin", false}, {") CHARSET latin1", false},
			{", UNIQUE (name))", false}, {", UNIQUE (name))", true}, {", more INT)", false}, {")", true},
		} {
			name := source.TableName{Database: db.Schema, Table: fmt.Sprint("s", i)}
			db.Exec("CREATE TABLE " + name.Table + " (" + columns + c.rest)
			counted := &countingQuerier{DB: db.DB}
			got, err := alike.ReadTable(t.Context(), counted, name, time.Minute)
			want, _ := ReadTable(t.Context(), db.DB, name, time.Minute)
			if err != nil || !got.Equal(want) || c.known != (counted.queries < 5) {
				t.Errorf("%s: got %+v, %v after %d queries, want %+v", c.rest, got, err, counted.queries, want)
			}
		}
	})
}
