package binlog

import (
	"context"
	"testing"

	"github.com/tiercel-cache/tiercel/e2e/testenv"
	"github.com/tiercel-cache/tiercel/sync/source"
)

// BenchmarkFollow times catching up on 500,000 updated rows of six columns,
// logged in transactions of 1,000, from connecting to the last row's report.
func BenchmarkFollow(b *testing.B) {
	const rows = 500_000
	for _, flavor := range testenv.Databases {
		b.Run(string(flavor), func(b *testing.B) {
			db := testenv.StartDatabase(b, flavor)
			db.Exec(thousand + `; CREATE TABLE t (id BIGINT PRIMARY KEY, email VARCHAR(60), name VARCHAR(60), price DECIMAL(10,2), at DATETIME, n INT);
				INSERT INTO t SELECT k, CONCAT('user', k, '@example.com'), REPEAT('n', 30), k, NOW(), 0 FROM thousand`)
			log, err := follow(b, db, db.URL()).currentSession().readLog(context.Background())
			if err != nil {
				b.Fatal(err)
			}
			for range rows / 1000 {
				db.Exec("UPDATE t SET n = n + 1")
			}
			b.ReportAllocs()
			for b.Loop() {
				h := prepare(b, db, db.URL(), options{}, "t:id,email/name,price,at,n") // the column that changes is the last to be compared
				h.intercept(func(source.Seq, []source.Row) error { return nil })
				h.reader = newReader(1, log)
				stop := h.start()
				h.sync()
				stop()
				if got := h.Status().Rows; got != rows {
					b.Fatalf("followed %d rows", got)
				}
			}
			b.ReportMetric(float64(rows*b.N)/b.Elapsed().Seconds(), "rows/s")
		})
	}
}
