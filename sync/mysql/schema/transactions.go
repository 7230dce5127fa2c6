package schema

import (
	"context"
	"crypto/rand"
	"database/sql"
	"database/sql/driver"
	"fmt"
	"strings"
	"time"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/tiercel-cache/tiercel/sync/source"
)

// OldestTransaction returns the transaction that has been open longest.
func OldestTransaction(ctx context.Context, db *sql.DB) (source.Transaction, error) {
	conn, err := db.Conn(ctx)
	if err != nil {
		return source.Transaction{}, err
	}
	defer func() {
		if _, err := conn.ExecContext(ctx, "ROLLBACK"); err != nil {
			// Back in the pool, the connection would answer loads from its old snapshot.
			_ = conn.Raw(func(any) error { return driver.ErrBadConn })
		}
		_ = conn.Close() // it only returns to the pool
	}()
	// A transaction of its own shows whether the list is new, and what time it is in the list's zone.
	if _, err := conn.ExecContext(ctx, "START TRANSACTION WITH CONSISTENT SNAPSHOT"); err != nil {
		return source.Transaction{}, err
	}
	rows, err := QueryText(ctx, conn, `SELECT trx_mysql_thread_id, TO_SECONDS(trx_started),
		trx_mysql_thread_id = CONNECTION_ID() AND COALESCE(LOCATE('`+rand.Text()+`', trx_query), 0) > 0
		FROM information_schema.INNODB_TRX WHERE trx_mysql_thread_id <> 0`)
	if n := ErrorNumber(err); n == mysql.ER_SPECIFIC_ACCESS_DENIED_ERROR || n == mysql.ER_TABLEACCESS_DENIED_ERROR || n == mysql.ER_UNKNOWN_TABLE {
		return source.Transaction{}, source.ErrTransactionsHidden
	} else if err != nil {
		return source.Transaction{}, err
	}
	list := make([]listedTransaction, len(rows))
	for i, row := range rows {
		if _, err := fmt.Sscan(strings.Join(row, " "), &list[i].session, &list[i].started, &list[i].own); err != nil {
			return source.Transaction{}, err
		}
	}
	return oldestOf(list)
}

type listedTransaction struct {
	session uint64
	started int64 // whole seconds, on the server's local clock
	own     bool
}

func oldestOf(list []listedTransaction) (oldest source.Transaction, err error) {
	var now int64
	for _, t := range list {
		if t.own {
			now = t.started
		}
	}
	if now == 0 {
		return oldest, source.ErrTransactionsOutdated
	}
	for _, t := range list {
		age := time.Duration(now-t.started+1) * time.Second
		if age < -time.Minute {
			age += time.Hour // the clock has gone back at the end of summer time
		}
		if !t.own && age > oldest.Age {
			oldest = source.Transaction{Session: t.session, Age: age}
		}
	}
	return oldest, nil
}
