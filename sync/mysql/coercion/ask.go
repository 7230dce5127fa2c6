package coercion

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/go-mysql-org/go-mysql/client"
	"github.com/go-mysql-org/go-mysql/mysql"
	driver "github.com/go-sql-driver/mysql"

	"github.com/tiercel-cache/tiercel/internal/sqltext"
	"github.com/tiercel-cache/tiercel/sync/mysql/dsn"
	"github.com/tiercel-cache/tiercel/sync/mysql/schema"
	"github.com/tiercel-cache/tiercel/sync/mysql/wire"
)

// A Server says where and how a query is read.
type Server struct {
	DSN     *dsn.DSN
	MariaDB bool
	SQLMode string
	Timeout time.Duration // of a wait for a lock
}

// Targets returns one for each use. It prepares their probes, and runs none.
func (s Server) Targets(ctx context.Context, uses []sqltext.Use) ([]Target, error) {
	targets := make([]Target, len(uses))
	if !slices.ContainsFunc(uses, func(u sqltext.Use) bool { return len(u.Probes) > 0 }) {
		return targets, nil
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	err := s.ask(ctx, uses, targets)
	if err != nil {
		return nil, fmt.Errorf("asking how the query reads its placeholders: %w", cmp.Or(context.Cause(ctx), asDriverError(err)))
	}
	return targets, nil
}

func (s Server) ask(ctx context.Context, uses []sqltext.Use, targets []Target) error {
	conn, err := wire.Dial(ctx, s.DSN)
	if err != nil {
		return err
	}
	defer func() { _ = conn.Quit() }() // ctx closes it in any case
	const settings = "SET NAMES utf8mb4, lc_messages = 'en_US', sql_mode = '%s', lock_wait_timeout = %d"
	if _, err := conn.Execute(fmt.Sprintf(settings, s.SQLMode, int(s.Timeout.Seconds())+2)); err != nil {
		return err
	}
	kindOf := askMySQL
	if s.MariaDB {
		kindOf = askMariaDB
	}
	for i, use := range uses {
		for j, probe := range use.Probes {
			kind, err := kindOf(conn, probe)
			if err != nil && !isRefusal(err) {
				return err
			}
			if j == 0 {
				targets[i] = Target{kind, use.Words}
			}
			targets[i] = Either(targets[i], Target{Kind: kind})
		}
	}
	return nil
}

// asDriverError gives an error of the server's the type that package schema judges.
func asDriverError(err error) error {
	e, ok := errors.AsType[*mysql.MyError](err)
	if !ok {
		return err
	}
	converted := &driver.MySQLError{Number: e.Code, Message: e.Message}
	copy(converted.SQLState[:], e.State)
	return converted
}

func isRefusal(err error) bool {
	err = asDriverError(err)
	return schema.ErrorNumber(err) != 0 && !schema.IsTransient(err)
}

// askMySQL takes the type that the server derives for a parameter, as it does from 8.0.22.
func askMySQL(conn *client.Conn, p sqltext.Probe) (Kind, error) {
	statement, err := conn.Prepare(p.Before + "?" + p.After)
	if err != nil {
		return None, err
	}
	parameters, err := statement.GetParamFields()
	if err = errors.Join(err, statement.Close()); err != nil || p.Markers >= len(parameters) {
		return None, err
	}
	switch parameters[p.Markers].Type {
	case mysql.MYSQL_TYPE_LONGLONG, mysql.MYSQL_TYPE_YEAR, mysql.MYSQL_TYPE_BIT, mysql.MYSQL_TYPE_NEWDECIMAL, mysql.MYSQL_TYPE_DOUBLE:
		return Number, nil
	case mysql.MYSQL_TYPE_DATE, mysql.MYSQL_TYPE_DATETIME, mysql.MYSQL_TYPE_TIME:
		return Time, nil
	}
	return None, nil
}

// askMariaDB puts a point in the gap. MariaDB derives no types for parameters, but it
// refuses a point wherever it wants a number or a time, and says what met it.
func askMariaDB(conn *client.Conn, p sqltext.Probe) (Kind, error) {
	statement, err := conn.Prepare(p.Before + "POINT(0, 0)" + p.After)
	if e, refused := errors.AsType[*mysql.MyError](err); refused && isRefusal(err) {
		return kindRefusing(e.Message), nil
	}
	if err == nil {
		err = statement.Close()
	}
	if err != nil || p.Argument == 0 {
		return None, err
	}
	if p.Function.Database == "" && slices.Contains(counts, fmt.Sprintf("%s:%d", strings.ToLower(p.Function.Name), p.Argument)) {
		return Number, nil
	}
	result, err := conn.Execute(`SELECT DATA_TYPE FROM information_schema.PARAMETERS WHERE ROUTINE_TYPE = 'FUNCTION'
		AND SPECIFIC_SCHEMA = COALESCE(NULLIF(?, ''), DATABASE()) AND SPECIFIC_NAME = ? AND ORDINAL_POSITION = ?`, p.Function.Database, p.Function.Name, p.Argument)
	if err != nil || result.RowNumber() == 0 {
		return None, err
	}
	name, err := result.GetString(0, 0)
	return kindOfType(name), err
}

// counts are the numeric arguments for which MariaDB takes a point.
var counts = strings.Fields(`left:2 right:2 substring:2 substring:3 substr:2 substr:3 mid:2 mid:3 substring_index:3 lpad:2 rpad:2
	repeat:2 space:1 insert:2 insert:3 locate:3 elt:1 round:2 truncate:2 format:2`)

// illegalTypes matches a message such as: Illegal parameter data types int and point for operation '='.
var illegalTypes = regexp.MustCompile(`^Illegal parameter data types? (?:point|(\w+).* and point|point and (\w+).*) for operation '(.+)'$`)

var (
	arithmetic = strings.Fields(`+ - * / mod div & | ^ ~ << >> cast_as_signed cast_as_unsigned decimal_typecast double_typecast
		float_typecast abs sign round truncate floor ceiling pow sqrt exp ln log radians degrees sin cos point from_unixtime`)
	calendar = strings.Fields(`cast_as_date cast_as_datetime cast_as_time date_add_interval year quarter month week yearweek
		dayofmonth dayofyear weekday dayofweek hour minute second last_day to_days`)
	comparisons = strings.Fields(`= <=> <> < <= > >= in between case..when nullif least greatest`)
)

func kindRefusing(message string) Kind {
	parts := illegalTypes.FindStringSubmatch(message)
	if parts == nil {
		return None
	}
	switch other, operation := parts[1]+parts[2], strings.ToLower(parts[3]); {
	case slices.Contains(arithmetic, operation):
		return Number
	case slices.Contains(calendar, operation):
		return Time
	case (operation == "=" || operation == "<=>") && schema.KindOf(other) == schema.Integer:
		return Integer
	case slices.Contains(comparisons, operation):
		return kindOfType(other)
	}
	return None
}

func kindOfType(name string) Kind {
	switch schema.KindOf(name) {
	case schema.Integer, schema.Year, schema.Bit, schema.Decimal, schema.Float, schema.Double:
		return Number
	case schema.Date, schema.DateTime, schema.Timestamp, schema.Time:
		return Time
	default:
		return None
	}
}
