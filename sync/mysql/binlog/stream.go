package binlog

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"math/rand/v2"
	"net"
	"os"
	"time"

	"github.com/go-mysql-org/go-mysql/client"
	"github.com/go-mysql-org/go-mysql/mysql"
	"github.com/go-mysql-org/go-mysql/replication"

	"github.com/tiercel-cache/tiercel/internal/memory"
	"github.com/tiercel-cache/tiercel/sync/mysql/schema"
	"github.com/tiercel-cache/tiercel/sync/mysql/wire"
)

// link is the stream's one connection, and hands its events to the reader.
type link struct {
	net.Conn
	ctx        context.Context
	session    *session
	encryption *tls.Config // nil for none
	dialed     bool
	loggedIn   bool
	events     wire.EventConn
	reserved   memory.Reservation // for the event that is being read
}

// stream feeds the reader until something fails.
func (s *session) stream(ctx context.Context) error {
	from := s.reader.checkpoint
	if from.offset > math.MaxUint32 {
		return gapf("the binlog cannot be joined at %s, past 4 GiB: waiting for its next file", from)
	}
	encryption, err := s.streamTLS(ctx)
	if err != nil {
		return err
	}
	password, err := s.pool.DSN.Password()
	if err != nil {
		return err
	}
	flavor := mysql.MySQLFlavor
	if s.server.MariaDB {
		flavor = mysql.MariaDBFlavor
	}
	l := &link{ctx: ctx, session: s, encryption: encryption, reserved: memory.Reservation{Budget: s.Memory}}
	defer l.reserved.Release()
	syncer := replication.NewBinlogSyncer(replication.BinlogSyncerConfig{
		// MariaDB disconnects a reader when another comes with its id.
		ServerID: 1<<30 + rand.Uint32N(1<<30),
		Flavor:   flavor, Host: wire.LoginHost(s.pool.DSN, encryption), User: s.pool.DSN.User, Password: password,
		Dialer: l.dial, Option: l.identify,
		// Raw events let the reader skip the tables and columns that nobody watches.
		RawModeEnabled: true, VerifyChecksum: true, SynchronousEventHandler: l, EventCacheCount: 1,
		// Its own retries could resume mid-statement, or on another server.
		DisableRetrySync: true, HeartbeatPeriod: s.timeout / 4,
		Logger: slog.New(slog.DiscardHandler),
	})
	defer syncer.Close()
	streamer, err := syncer.StartSync(mysql.Position{Name: from.file, Pos: uint32(from.offset)})
	switch {
	case err != nil && !l.loggedIn:
		err = fmt.Errorf("the binlog stream could not log in: %w", err)
	case err != nil:
		err = explainStream(err)
	default:
		_, err = streamer.GetEvent(ctx)
		if ctx.Err() == nil {
			// The link and the reader end the session themselves, so this came from
			// the server or the parser, and would come again at the same place.
			err = gapError{explainStream(err)}
		}
	}
	s.fail(err)
	return err
}

func explainStream(err error) error {
	if e, ok := errors.AsType[*mysql.MyError](err); ok {
		switch e.Code {
		case mysql.ER_ACCESS_DENIED_ERROR, mysql.ER_SPECIFIC_ACCESS_DENIED_ERROR:
			return gapf("reading the binlog was denied: %w", ErrDenied)
		case mysql.ER_MASTER_FATAL_ERROR_READING_BINLOG:
			return gapf("the server cannot send the binlog, which may have been purged: %s", e.Message)
		}
	}
	return fmt.Errorf("the binlog stream failed: %w", err)
}

// streamTLS settles optional TLS by what the other connections got, since go-mysql cannot fall back.
func (s *session) streamTLS(ctx context.Context) (*tls.Config, error) {
	cfg, optional, err := s.pool.DSN.TLS()
	if err != nil || !optional {
		return cfg, err
	}
	values, err := s.askValues(ctx, "SHOW SESSION STATUS LIKE 'Ssl_cipher'")
	if values["ssl_cipher"] == "" {
		cfg = nil
	}
	return cfg, err
}

// dial connects only once. On closing, go-mysql connects again to KILL its
// connection's id, which after a restart or a failover is someone else's.
func (l *link) dial(ctx context.Context, _, _ string) (net.Conn, error) {
	if l.dialed {
		return nil, net.ErrClosed
	}
	l.dialed = true
	ctx, cancel := context.WithTimeout(ctx, l.session.timeout)
	defer cancel()
	defer context.AfterFunc(l.ctx, cancel)()
	server := l.session.pool.DSN
	conn, err := new(net.Dialer).DialContext(ctx, server.Network, server.Addr)
	if err != nil {
		return nil, err
	}
	context.AfterFunc(l.ctx, func() { _ = conn.Close() })
	l.Conn = conn
	login := &wire.LoginConn{Conn: l, Context: l.ctx, Encryption: l.encryption, Cleartext: server.AllowsCleartext()}
	l.events = wire.EventConn{Conn: login, Admit: func(size int) bool { return l.session.admit(&l.reserved, size) }}
	return &l.events, nil
}

func (l *link) identify(conn *client.Conn) error {
	l.loggedIn = true
	result, err := conn.Execute(schema.IdentityQuery)
	if err != nil {
		return err
	}
	identity, err := result.GetString(0, 0)
	if err != nil {
		return err
	}
	// The text lies in memory that go-mysql reuses.
	if l.session.pool.Observe(string([]byte(identity))) != l.session.generation {
		return errOtherServer
	}
	return nil
}

// Read gives up on a link that misses four heartbeats.
func (l *link) Read(p []byte) (int, error) {
	s := l.session
	_ = l.SetReadDeadline(time.Now().Add(s.timeout)) // fails only if the read will
	n, err := l.Conn.Read(p)
	switch {
	case errors.Is(err, os.ErrDeadlineExceeded):
		s.fail(fmt.Errorf("the binlog stream was silent for %s", s.timeout))
	case err != nil:
		s.fail(fmt.Errorf("the binlog stream was cut: %w", err))
	}
	return n, err
}

// admit reports whether there is room for an event. It is held twice, and one of several packets once more as its buffer grows.
func (f *Follower) admit(r *memory.Reservation, size int) bool {
	copies := 2
	if size >= mysql.MaxPayloadLen-1 {
		copies = 3
	}
	return size < wire.LargeEvent || size <= f.maxEventSize && r.Raise(int64(copies*size))
}

func errTooLarge(size int) error {
	return gapf("there is no room for a binlog event of %d bytes, so the follower skips to the binlog's end", size)
}

// HandleEvent is go-mysql's callback.
func (l *link) HandleEvent(e *replication.BinlogEvent) error {
	defer l.reserved.Release()
	s := l.session
	err := s.reader.read(l.ctx, e, l.events.Cut)
	if err != nil {
		s.fail(err)
	} else if e.Header.EventType == replication.FORMAT_DESCRIPTION_EVENT && !s.streaming.Swap(true) {
		s.logger.Info("following the binlog", "server", s.server.String(), "addr", s.pool.DSN.Addr)
	}
	return err
}
