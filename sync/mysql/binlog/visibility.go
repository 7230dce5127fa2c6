package binlog

import (
	"context"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tiercel-cache/tiercel/internal/syncx"
	"github.com/tiercel-cache/tiercel/sync/source"
)

// distantProbe is how long a probe may take for a load to wait for it. From a server that is never
// so quick, each change's visibility is asked for at once, ahead of any need.
const distantProbe = time.Millisecond

// probe advances Visible as far as it is wanted. Unless someone waits, it rests ten times
// as long as it works, which keeps its cost to the server small under steady writes.
func (s *session) probe(ctx context.Context) error {
	// It asks the server how many of the pending transactions, all read before it asks, are visible.
	countVisible := (&mysqlProber{control: &s.control, start: s.tracker.start}).countVisible
	if s.server.MariaDB {
		countVisible = (&mariadbProber{control: &s.control}).countVisible
	}
	var pending []commit
	for {
		// While the stream is behind, no watermark wants the pending transactions, which must not pile up.
		for due := s.now() + time.Second; !s.tracker.awaited() && s.now() < due; {
			if !s.wantProbe.Wait(ctx, due-s.now()) {
				return ctx.Err()
			}
		}
		var applied position // how far the log had been read
		pending, applied = s.tracker.snapshot(pending[:0])
		if len(pending) == 0 {
			continue
		}
		began := s.now()
		n, err := countVisible(ctx, pending, applied)
		if err != nil {
			return err
		}
		if s.now()-began < distantProbe {
			s.tracker.near.Store(true)
		}
		if n > 0 {
			s.tracker.seen(func(c commit) bool { return c.seq <= pending[n-1].seq })
		} else if !syncx.Sleep(ctx, time.Millisecond) {
			return ctx.Err()
		}
		until := s.now() + min(10*(s.now()-began), 20*time.Millisecond)
		for s.syncing.Load() == 0 && s.now() < until {
			if !s.wantSync.Wait(ctx, until-s.now()) {
				return ctx.Err()
			}
		}
	}
}

// mysqlProber relies on ownership. A transaction owns its GTID, or is counted
// as an ongoing anonymous one, from before it is logged until it is visible.
type mysqlProber struct {
	*control
	start        source.Seq
	ownedAtStart map[int64]bool // those of them still owned; nil before the first probe
}

func (p *mysqlProber) countVisible(ctx context.Context, pending []commit, _ position) (int, error) {
	starting := pending[0].seq == p.start
	var ongoing uint64
	var err error
	if starting || slices.ContainsFunc(pending, func(c commit) bool { return c.gno == 0 }) {
		ongoing, err = p.askNumber(ctx, "Ongoing_anonymous_transaction_count")
		if err != nil {
			return 0, err
		}
	}
	if !starting && ongoing == 0 && !slices.ContainsFunc(pending, func(c commit) bool { return c.gno != 0 }) {
		return len(pending), nil
	}
	rows, err := p.ask(ctx, "SELECT @@global.gtid_owned, @@global.binlog_order_commits")
	if err != nil {
		return 0, err
	}
	return p.judge(pending, ongoing, parseOwned(rows[0][0]), rows[0][1] == "1"), nil
}

// judge needs no idle moment. Commits become visible in log order, so the
// ongoing ones are the last logged, and at worst the last that were read.
func (p *mysqlProber) judge(pending []commit, ongoing uint64, owned map[int64]bool, ordered bool) int {
	if p.ownedAtStart == nil {
		p.ownedAtStart = owned
	}
	maps.DeleteFunc(p.ownedAtStart, func(gno int64, _ bool) bool { return !owned[gno] })
	read, visible := pending[len(pending)-1].anonymous, 0
	for i, c := range pending {
		counted := ongoing == 0 || ordered && c.anonymous+ongoing <= read
		switch {
		case c.gno != 0 && !owned[c.gno], c.gno == 0 && counted && (c.seq != p.start || len(p.ownedAtStart) == 0):
			visible = i + 1
		case !ordered:
			return visible
		}
	}
	return visible
}

// parseOwned returns the numbers in uuid:7#12:tag:8#13,uuid:9#14, where a
// thread follows each. Ignoring the rest of a GTID can only delay visibility.
func parseOwned(text string) map[int64]bool {
	owned := map[int64]bool{}
	for part := range strings.SplitSeq(text, ":") {
		if number, _, found := strings.Cut(part, "#"); found {
			if gno, err := strconv.ParseInt(number, 10, 64); err == nil {
				owned[gno] = true
			}
		}
	}
	return owned
}

// mariadbProber relies on the snapshot position, which a commit moves to its
// own end as it becomes visible. A rotation or a checkpoint moves it too, even
// past a commit in progress, so only a transaction's exact end is proof.
// Any other place counts once it has stood still with no commit waiting for a replica.
type mariadbProber struct {
	*control
	ahead      position // a snapshot position that the stream has yet to reach
	still      position
	stillSince time.Time
	stillSeq   source.Seq // the last transaction read by then
}

const (
	briefStillness = 10 * time.Millisecond
	// A commit can move the snapshot position back before a checkpoint, where it stays until the next.
	longStillness = time.Second
)

func (p *mariadbProber) countVisible(ctx context.Context, pending []commit, applied position) (int, error) {
	values, err := p.askValues(ctx, "SHOW STATUS LIKE 'Binlog_snapshot%'")
	if err != nil {
		return 0, err
	}
	snapshot, err := parsePosition(values["binlog_snapshot_file"], values["binlog_snapshot_position"])
	if err != nil {
		return 0, err
	}
	n := 0
	for i, c := range pending {
		if c.anonymous > 0 && c.end.file != "" && (c.end == snapshot || c.end == p.ahead) { // not the session's start
			n = i + 1
		}
	}
	if !applied.before(p.ahead) {
		p.ahead = snapshot
	}
	if n == 0 {
		n, err = p.countStill(ctx, pending, snapshot)
		if err != nil {
			return 0, err
		}
	}
	return p.withoutPrepared(ctx, pending[:n])
}

func (p *mariadbProber) countStill(ctx context.Context, pending []commit, snapshot position) (int, error) {
	waiting, err := p.askNumber(ctx, "Rpl_semi_sync_master_wait_sessions")
	if err != nil || waiting > 0 {
		p.still = position{}
		return 0, err
	}
	if snapshot != p.still || pending[0].seq > p.stillSeq {
		p.still, p.stillSince, p.stillSeq = snapshot, time.Now(), pending[len(pending)-1].seq
	}
	limit := snapshot
	switch still := time.Since(p.stillSince); {
	case still < briefStillness:
		return 0, nil
	case still >= longStillness:
		limit.offset = math.MaxUint64
	}
	n := 0
	for n < len(pending) && pending[n].seq <= p.stillSeq && pending[n].end.file != "" && !limit.before(pending[n].end) {
		n++
	}
	return n, nil
}

// withoutPrepared stops before an XA COMMIT that has not reached the storage
// engine, which it does only after moving the snapshot position.
func (p *mariadbProber) withoutPrepared(ctx context.Context, passed []commit) (int, error) {
	if !slices.ContainsFunc(passed, func(c commit) bool { return c.xid != "" }) {
		return len(passed), nil
	}
	rows, err := p.ask(ctx, "XA RECOVER")
	if err != nil {
		return 0, err
	}
	prepared := make(map[string]bool, len(rows))
	for _, row := range rows {
		split, _ := strconv.Atoi(row[1])
		split = min(max(split, 0), len(row[3]))
		prepared[formatXID(row[3][:split], row[3][split:], row[0])] = true
	}
	if i := slices.IndexFunc(passed, func(c commit) bool { return prepared[c.xid] }); i >= 0 {
		return i, nil
	}
	return len(passed), nil
}
