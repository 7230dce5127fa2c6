package binlog

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/tiercel-cache/tiercel/internal/syncx"
	"github.com/tiercel-cache/tiercel/sync/mysql/dsn"
	"github.com/tiercel-cache/tiercel/sync/mysql/pool"
	"github.com/tiercel-cache/tiercel/sync/mysql/role"
	"github.com/tiercel-cache/tiercel/sync/mysql/schema"
	"github.com/tiercel-cache/tiercel/sync/source"
)

// The common reasons why a server cannot be followed. Each says its fix.
var (
	ErrDenied = errors.New("run GRANT " + role.ReplicationGrants + " TO the user in mysql.url")
	ErrLogOff = errors.New("the binlog is off: restart the server with --log-bin --binlog-format=ROW (and without --skip-log-bin)")
)

const diagnosisMaxLag, diagnosisTimeout = 2 * time.Second, 10 * time.Second // the timeout is for each question

// Diagnosis is all that would keep a Follower from working.
type Diagnosis struct {
	// Server joins the errors that concern every table.
	Server error
	// Watches holds the problem of each watch that has one.
	Watches map[*source.Watch]error
}

// Diagnose asks what a Follower would, without stopping at the first problem, and follows the log
// until it has a freshness watermark. An error means that the server could not be asked.
func Diagnose(ctx context.Context, src *dsn.DSN, watches []*source.Watch) (d Diagnosis, err error) {
	f := New(pool.New(schema.Connector{DSN: src}, diagnosisMaxLag), slog.New(slog.DiscardHandler))
	f.sink = discardSink{}
	s := &session{Follower: f, cancel: func(error) {}}
	s.db, s.timeout = f.pool.OpenDB(), diagnosisTimeout
	defer func() { _ = s.db.Close() }()
	if err := s.identify(ctx); err != nil {
		return d, explainConnection(err, src)
	}
	log, logErr := s.readLog(ctx)
	roleErr := s.checkRole(ctx)
	d.Server = errors.Join(logErr, roleErr)
	if d.Server == nil {
		d.Server = f.followBriefly(ctx)
	}
	d.Watches = map[*source.Watch]error{}
	res := resolver{control: &s.control, log: log, tables: map[source.TableName]definition{}}
	for _, w := range watches {
		b, err := res.bind(ctx, w)
		if err != nil {
			return d, err
		}
		if b.problem != nil {
			d.Watches[w] = b.problem
		}
	}
	return d, nil
}

func (f *Follower) followBriefly(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, diagnosisTimeout)
	defer cancel()
	ended := make(chan error, 1)
	go func() {
		ended <- f.follow(ctx)
		cancel()
	}()
	for syncx.Sleep(ctx, firstRetry) {
		if status := f.Status(); status.Connected && status.Fresh {
			cancel()
			<-ended
			return nil
		}
	}
	if err := <-ended; !errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return err
	}
	return errors.New("freshness could not be proved: " + f.describe().Reason)
}

// discardSink is a Sink that ignores every change.
type discardSink struct{}

func (discardSink) RowsChanged(context.Context, source.Seq, *source.Watch, []source.Row) error {
	return nil
}
func (discardSink) TableChanged(context.Context, source.Seq, *source.Watch) error { return nil }
func (discardSink) TableDefined(context.Context, source.Seq, *source.Watch, source.Definition, error) error {
	return nil
}
func (discardSink) EverythingChanged(context.Context, source.Seq, string) error { return nil }
