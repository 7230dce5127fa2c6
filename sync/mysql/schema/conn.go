package schema

import (
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"io"
	"slices"
)

// The server's limit on prepared statements is shared by all its clients, so a connection keeps few.
const maxStatements = 16

// driverConn is what the MySQL driver's connections can do.
type driverConn interface {
	driver.Conn
	driver.ConnBeginTx
	driver.ConnPrepareContext
	driver.ExecerContext
	driver.QueryerContext
	driver.NamedValueChecker
	driver.Pinger
	driver.SessionResetter
	driver.Validator
}

// Conn is a connection of a Connector.
type Conn struct {
	driverConn
	socket     socket
	session    Session
	statements []statement // the last used comes last

	preparesEachTime bool
}

type statement struct {
	text     string
	prepared driver.Stmt
}

// Ask is QueryText for one connection, and also returns the columns' names.
func (c *Conn) Ask(ctx context.Context, query string) (names []string, result [][]string, err error) {
	rows, err := c.QueryContext(ctx, query, nil)
	if err != nil {
		return nil, nil, err
	}
	defer func() { _ = rows.Close() }() // a failure marks the connection, and the pool drops it
	names = rows.Columns()
	for values := make([]driver.Value, len(names)); ; {
		if err := rows.Next(values); errors.Is(err, io.EOF) {
			return names, result, nil
		} else if err != nil {
			return nil, nil, err
		}
		row := make([]string, len(names))
		for i, value := range values {
			if text, ok := value.([]byte); ok {
				row[i] = string(text)
			} else if value != nil {
				row[i] = fmt.Sprint(value)
			}
		}
		result = append(result, row)
	}
}

// Rows is a result, as the driver gives it.
type Rows = driver.RowsColumnTypeDatabaseTypeName

// Read runs a query as a prepared statement, and passes its result to read. It does all on the caller's
// goroutine: to watch a context, database/sql and the driver would wake two others, twice each.
// If ctx ends first, the error is driver.ErrBadConn.
func (c *Conn) Read(ctx context.Context, query string, args []driver.Value, read func(Rows) error) error {
	stop := context.AfterFunc(ctx, func() { _ = c.socket.Close() })
	err := c.read(query, args, read)
	if !stop() {
		return driver.ErrBadConn
	}
	return err
}

func (c *Conn) read(query string, args []driver.Value, read func(Rows) error) error {
	if !c.preparesEachTime {
		kept, err := c.prepare(query)
		if err != nil {
			return err
		}
		return run(kept, args, read)
	}
	prepared, err := c.PrepareContext(context.Background(), query)
	if err != nil {
		return err
	}
	defer func() { _ = prepared.Close() }() // fails only if the next query will
	return run(prepared, args, read)
}

func run(prepared driver.Stmt, args []driver.Value, read func(Rows) error) error {
	rows, err := prepared.Query(args) //nolint:staticcheck // its successor only adds the watching
	if err != nil {
		return err
	}
	defer func() { _ = rows.Close() }() // a failure marks the connection, and the pool drops it
	return read(rows.(Rows))
}

func (c *Conn) prepare(query string) (driver.Stmt, error) {
	s := statement{text: query}
	if i := slices.IndexFunc(c.statements, func(kept statement) bool { return kept.text == query }); i >= 0 {
		s = c.statements[i]
		c.statements = slices.Delete(c.statements, i, i+1)
	} else {
		var err error
		s.prepared, err = c.PrepareContext(context.Background(), query)
		if err != nil {
			return nil, err
		}
	}
	c.statements = append(c.statements, s)
	if len(c.statements) > maxStatements {
		_ = c.statements[0].prepared.Close() // fails only if the query will
		c.statements = slices.Delete(c.statements, 0, 1)
	}
	return s.prepared, nil
}
