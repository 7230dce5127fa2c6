package loader

import (
	"context"
	"database/sql/driver"
	"errors"
	"io"

	"github.com/tiercel-cache/tiercel/sync/mysql/schema"
	"github.com/tiercel-cache/tiercel/sync/source"
)

// reader is a *schema.Conn, or a connection that is built on one.
type reader interface {
	Meter(func(bytes int) error)
	Truncation(ctx context.Context) (string, error)
	Use(ctx context.Context, session schema.Session) error
	Read(ctx context.Context, query string, args []driver.Value, read func(schema.Rows) error) error
}

// errMayBeTruncated, from the function that has read a result, asks for a look at the server's warnings.
var errMayBeTruncated = errors.New("the result may be truncated")

// read passes a query's result to read. It tries again if a pooled connection was dead before the query left. The meter may be nil.
func (l *Loader) read(ctx context.Context, session schema.Session, query string, args []driver.Value, m *meter, read func(schema.Rows) error) (err error) {
	for range 3 {
		conn, connErr := l.db.Conn(ctx)
		if connErr != nil {
			return connErr
		}
		began := false
		err = conn.Raw(func(raw any) error {
			if err := raw.(reader).Use(ctx, session); err != nil {
				return err
			}
			if m != nil {
				raw.(reader).Meter(m.received)
				defer raw.(reader).Meter(nil)
			}
			err := raw.(reader).Read(ctx, query, args, func(rows schema.Rows) error {
				began = true
				return read(rows)
			})
			if m != nil && m.refusal != nil {
				return m.refusal
			}
			if !errors.Is(err, errMayBeTruncated) {
				return err
			}
			warning, err := raw.(reader).Truncation(ctx)
			if warning != "" {
				return source.DataError(warning + "; raise the server's max_allowed_packet")
			}
			return err
		})
		_ = conn.Close() // fails only if Raw has closed it
		if err != nil && ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if began || !errors.Is(err, driver.ErrBadConn) {
			break
		}
	}
	return err
}

// each calls visit with each row of a query that means the same in any session.
func (l *Loader) each(ctx context.Context, visit func(row [][]byte) error, query string, args ...driver.Value) error {
	return l.eachIn(ctx, schema.Session{}, visit, query, args...)
}

func (l *Loader) eachIn(ctx context.Context, session schema.Session, visit func(row [][]byte) error, query string, args ...driver.Value) error {
	return l.read(ctx, session, query, args, nil, func(rows schema.Rows) error { return eachRow(rows, visit) })
}

// eachRow calls visit with each row of a result, which is valid only during the call. A nil value is NULL.
func eachRow(rows schema.Rows, visit func(row [][]byte) error) error {
	width := len(rows.Columns())
	values, row := make([]driver.Value, width), make([][]byte, width)
	numbers := make([]byte, 0, 64)
	for {
		err := rows.Next(values)
		if errors.Is(err, io.EOF) {
			return nil
		}
		numbers = numbers[:0]
		for i := 0; i < width && err == nil; i++ {
			row[i], numbers, err = textOf(values[i], numbers)
		}
		if err == nil {
			err = visit(row)
		}
		if err != nil {
			return err
		}
	}
}

// A resultColumn is a column of a result, with its type as the driver names it.
type resultColumn struct {
	name, kind string
	scale      int64 // digits after the point, or math.MaxInt64 for a float that has no fixed number
}

func columnsOf(rows schema.Rows) []resultColumn {
	names := rows.Columns()
	columns := make([]resultColumn, len(names))
	for i, name := range names {
		_, scale, _ := rows.(driver.RowsColumnTypePrecisionScale).ColumnTypePrecisionScale(i)
		columns[i] = resultColumn{name, rows.ColumnTypeDatabaseTypeName(i), scale}
	}
	return columns
}
