package schema

import (
	"context"
	"database/sql/driver"
	"fmt"
	"time"
)

// sessionDefaults undoes each global setting that would change what a query returns: by an old
// snapshot, a result that is cut off with only a warning, or another spelling or precision.
const sessionDefaults = `SET NAMES utf8mb4, time_zone = '+00:00', sql_mode = '', autocommit = 1,
	sql_select_limit = 18446744073709551615, group_concat_max_len = 1073741824,
	max_sort_length = CAST(GREATEST(@@max_sort_length, 1024) AS UNSIGNED),
	sql_auto_is_null = 0, sql_buffer_result = 0, sql_quote_show_create = 1,
	div_precision_increment = 4, lc_time_names = 'en_US', default_week_format = 0
	/*!80000 , windowing_use_high_precision = 1 */
	/*M! , max_recursive_iterations = 4294967295, default_regex_flags = '' */ /*M!100304 , system_versioning_asof = DEFAULT */`

// setUp makes a new session the same on every server. It waits for a lock a little longer than timeout.
func (c *Conn) setUp(ctx context.Context, timeout time.Duration) error {
	for _, statement := range []string{
		fmt.Sprint(sessionDefaults, ", lock_wait_timeout = ", int(timeout.Seconds())+2),
		// Under READ UNCOMMITTED a fill could hold a row whose rollback is never logged.
		"SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ",
	} {
		if _, err := c.ExecContext(ctx, statement, nil); err != nil {
			return err
		}
	}
	c.session = Session{TimeZone: UTC.name}
	return nil
}

// Session holds the settings that a query chooses for itself. The zero value takes the connection as it is.
type Session struct {
	TimeZone, SQLMode string
	// PrepareEachTime keeps a prepared statement from running twice.
	PrepareEachTime bool
}

// InitialSession opens a connection to see the settings that the server's init_connect leaves it with.
func (c Connector) InitialSession(ctx context.Context) (Session, error) {
	conn, err := c.logIn(ctx)
	if err != nil {
		return Session{}, err
	}
	defer func() { _ = conn.Close() }()
	row := make([]driver.Value, 2)
	var initial Session
	err = conn.Read(ctx, "SELECT @@session.time_zone, @@session.sql_mode LIMIT 1", nil, func(rows Rows) error {
		err := rows.Next(row)
		initial = Session{TimeZone: fmt.Sprintf("%s", row[0]), SQLMode: fmt.Sprintf("%s", row[1])}
		return err
	})
	return initial, err
}

// Use changes the settings for the reads that follow, if need be. It fails as Read does.
func (c *Conn) Use(ctx context.Context, s Session) error {
	c.preparesEachTime, s.PrepareEachTime = s.PrepareEachTime, false
	if s == (Session{}) || s == c.session {
		return nil
	}
	// A statement keeps the mode that it was prepared in, and constants that were folded in the zone.
	for _, kept := range c.statements {
		_ = kept.prepared.Close() // fails only if the query will
	}
	c.statements, c.session = nil, Session{}
	err := c.Read(ctx, "SET time_zone = ?, sql_mode = ?", []driver.Value{s.TimeZone, s.SQLMode}, func(Rows) error { return nil })
	if err == nil {
		c.session = s
	}
	return err
}

// Truncation returns the server's warning that the last query cut a value short or made it NULL for its size, or "".
func (c *Conn) Truncation(ctx context.Context) (string, error) {
	const cutByGroupConcat, largerThanPacket = "1260", "1301"
	_, rows, err := c.Ask(ctx, "SHOW WARNINGS")
	for _, row := range rows {
		if row[1] == cutByGroupConcat || row[1] == largerThanPacket {
			return row[2], nil
		}
	}
	return "", err
}
