package binlog

import (
	"context"
	"fmt"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/tiercel-cache/tiercel/e2e/testenv"
	"github.com/tiercel-cache/tiercel/internal/syncx"
	"github.com/tiercel-cache/tiercel/sync/source"
)

func TestVisibility(t *testing.T) {
	for _, c := range []struct {
		name   string
		flavor testenv.Flavor
		flags  []string
	}{
		{"mysql", testenv.MySQL, nil},
		{"mysql with GTIDs", testenv.MySQL, []string{"--gtid-mode=ON", "--enforce-gtid-consistency=ON"}},
		{"mariadb", testenv.MariaDB, nil},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			db := testenv.StartDatabase(t, c.flavor, c.flags...)
			db.Exec(oneRow + "; CREATE TABLE pad (data BLOB)")
			h := follow(t, db, db.URL(), "t:n")

			h.checkHeld(1, "UPDATE t SET n = 1")
			db.Exec("XA START 'x'; UPDATE t SET n = 2; XA END 'x'; XA PREPARE 'x'; XA COMMIT 'x'")
			h.checkHeldXA(3)
			db.Exec("SET GLOBAL max_binlog_size = 4096")
			h.checkHeld(4, "BEGIN; INSERT INTO pad VALUES (REPEAT('x', 5000)); UPDATE t SET n = 4; COMMIT") // and rotates
			db.Exec("SET GLOBAL max_binlog_size = DEFAULT")
			if c.flags != nil {
				h.checkHeld(5, "SET gtid_next = 'AUTOMATIC:tagged'; UPDATE t SET n = 5; SET gtid_next = AUTOMATIC")
			}
			if c.flavor == testenv.MySQL {
				db.Exec("SET GLOBAL binlog_order_commits = OFF")
				h.checkHeld(6, "UPDATE t SET n = 6")
				db.Exec("SET GLOBAL binlog_order_commits = ON")
			}
			checkUnderLoad(t, db)
			if n := h.Status().Reconnects; n != 0 {
				t.Errorf("%d reconnections", n)
			}
		})
	}
}

func TestAwaitVisible(t *testing.T) {
	testenv.EachDatabase(t, func(t *testing.T, db *testenv.Database) {
		db.Exec(oneRow)
		h := follow(t, db, db.URL(), "t:n")
		reported := make(chan source.Seq, 1)
		h.intercept(func(seq source.Seq, _ []source.Row) error { reported <- seq; return nil })
		for range 20 {
			db.Exec("UPDATE t SET n = n + 1")
			ctx, cancel := context.WithTimeout(t.Context(), patience)
			seq := <-reported
			if h.AwaitVisible(ctx, seq); ctx.Err() != nil || h.Visible() < seq {
				t.Errorf("%d is visible after waiting for %d: %v", h.Visible(), seq, ctx.Err())
			}
			cancel()
		}
	})
}

func TestVisibilityIsAskedForOnlyWhenWanted(t *testing.T) {
	f := &Follower{wantProbe: syncx.NewSignal()}
	tr := newTracker(f, 0, position{})
	tr.progress.visible, tr.pending = tr.start, nil
	report := func() source.Seq {
		seq, _ := tr.begin(0)
		tr.advance(position{}, true, seq)
		return seq
	}
	first := report()
	if !tr.awaited() {
		t.Error("a distant server is not asked at once")
	}
	if tr.near.Store(true); tr.awaited() {
		t.Error("a near server is asked though nobody waits")
	}
	if f.WantVisible(first); !tr.awaited() {
		t.Error("it is not asked for a change that is wanted")
	}
	tr.progress.visible = first
	if f.WantVisible(first + 1); tr.awaited() {
		t.Error("it is asked for a change that has not been read to its end")
	}
	if report(); !tr.awaited() {
		t.Error("it is not asked once that change has been")
	}
}

const hold = 500 * time.Millisecond

func (h *harness) checkHeld(n int, statements string) {
	h.t.Helper()
	h.checkGap(n, func() error { _, err := h.db.DB.Exec(statements); return err })
}

func (h *harness) checkHeldXA(n int) {
	h.t.Helper()
	ctx := context.Background()
	conn, err := h.db.DB.Conn(ctx)
	if err != nil {
		h.t.Fatal(err)
	}
	defer func() { _ = conn.Close() }()
	if _, err := conn.ExecContext(ctx, fmt.Sprintf("XA START 'x'; UPDATE t SET n = %d; XA END 'x'; XA PREPARE 'x'", n)); err != nil {
		h.t.Fatal(err)
	}
	h.checkGap(n, func() error { _, err := conn.ExecContext(ctx, "XA COMMIT 'x'"); return err })
}

// checkGap holds a commit that sets n between its events and its visibility.
// Neither h nor a follower that starts in the gap may call it visible early.
func (h *harness) checkGap(n int, commit func() error) {
	h.t.Helper()
	h.sync()
	before := h.lastSeq()
	h.db.HoldNextCommit(hold)
	done := make(chan error, 1)
	go func() { done <- commit() }()
	h.eventually("the change arrives", func() bool { return h.lastSeq() > before })
	late := launch(h.t, h.db, h.db.URL(), options{})
	var claimed, claimedLate bool
	h.eventually("both call it visible", func() bool {
		claimed, claimedLate = h.Visible() >= h.lastSeq(), late.Visible() > 0
		var got int
		if err := h.db.DB.QueryRow("SELECT n FROM t").Scan(&got); err != nil {
			h.t.Fatal(err)
		}
		if got != n && (claimed || claimedLate) {
			h.t.Fatalf("read %d, not %d, though called visible (by the follower: %t, by a new one: %t)", got, n, claimed, claimedLate)
		}
		return claimed && claimedLate
	})
	if err := <-done; err != nil {
		h.t.Fatal(err)
	}
}

// checkUnderLoad needs Visible to advance, and be right, while writers never pause.
func checkUnderLoad(t *testing.T, db *testenv.Database) {
	db.Exec("CREATE TABLE busy (id INT PRIMARY KEY, n INT); INSERT INTO busy VALUES (0,0), (1,0), (2,0), (3,0), (4,0), (5,0), (6,0), (7,0)")
	ctx, stop := context.WithCancel(context.Background())
	var writers sync.WaitGroup
	defer writers.Wait()
	defer stop()
	for id := range 8 {
		writers.Go(func() {
			for ctx.Err() == nil {
				if _, err := db.DB.Exec(fmt.Sprint("UPDATE busy SET n = n + 1 WHERE id = ", id)); err != nil {
					t.Error(err)
					return
				}
			}
		})
	}
	type change struct {
		seq source.Seq
		id  string
		n   int
	}
	changes := make(chan change)
	h := launch(t, db, db.URL(), options{}, "busy:id,n")
	h.intercept(func(seq source.Seq, rows []source.Row) error {
		n, err := strconv.Atoi(string(rows[0].New[1].Text))
		select {
		case changes <- change{seq, string(rows[0].New[0].Text), n}:
		default:
		}
		return err
	})
	for i := range 100 {
		c := <-changes
		if i%2 == 0 {
			h.sync()
		}
		h.eventually("a change is visible", func() bool { return h.Visible() >= c.seq })
		var got int
		if err := db.DB.QueryRow("SELECT n FROM busy WHERE id = " + c.id).Scan(&got); err != nil || got < c.n {
			t.Fatalf("read %d (%v) after %d was called visible", got, err, c.n)
		}
	}
}

func TestJudgingMySQLCommits(t *testing.T) {
	anonymous := []commit{{seq: 1}, {seq: 2, anonymous: 1}, {seq: 3, anonymous: 2}, {seq: 4, anonymous: 3}}
	numbered := []commit{{seq: 1}, {seq: 2, gno: 7}, {seq: 3, gno: 8}, {seq: 4, gno: 9}}
	for _, c := range []struct {
		name    string
		pending []commit
		ongoing uint64
		owned   string
		ordered bool
		want    int
	}{
		{"idle", anonymous, 0, "", false, 4},
		{"the last two may be ongoing", anonymous, 2, "", true, 2},
		{"the start is visible once the ongoing are accounted for", anonymous, 3, "", true, 1},
		{"one before the start may be ongoing", anonymous, 4, "", true, 0},
		{"out of order, any may be ongoing", anonymous, 1, "", false, 0},
		{"a later GTID vouches for the start", numbered, 0, "u:8#4:tag:9#5,v:70#6", true, 2},
		{"but not out of order", numbered, 0, "u:6#4", false, 0},
	} {
		p := mysqlProber{start: 1}
		if got := p.judge(c.pending, c.ongoing, parseOwned(c.owned), c.ordered); got != c.want {
			t.Errorf("%s: %d visible, want %d", c.name, got, c.want)
		}
	}
}
