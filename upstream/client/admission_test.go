package client

import (
	"errors"
	"strings"
	"testing"

	"github.com/tiercel-cache/tiercel/internal/memory"
)

func TestFullBudgetRefusesAConnectionButLendsAnIdleOne(t *testing.T) {
	n, budget := testNode(), memory.New(memory.Minimum)
	budget.Charge(budget.Spare())
	n.opts.conns.Store(alwaysAdmitted)
	extra, _, _ := testConn(t, n, Stateful)
	extra.extra, n.extraConns = true, maxExtraConns
	n.Release(extra)
	if batch := send(n.Borrow(budget, Mode{}, Stateful), Words{"BLPOP"}); !errors.Is(batch.Err, ErrNoRoomForConn) || batch.Written {
		t.Errorf("one who may wait got %v", batch.Err)
	}
	if n.Borrow(budget, Mode{}, Stateless) != extra || n.Borrow(budget, Mode{}, Stateless).IsOpen() {
		t.Error("ordinary commands did not get just the extra connection")
	}
}

func TestOwnConnectionKeepsNoBufferBetweenReplies(t *testing.T) {
	reply := "$9000\r\n" + strings.Repeat("v", 9000) + "\r\n"
	for _, step := range []int{1, 100, idleBuffer, 5000, 1 << 20} {
		cn, w, r := testConn(t, testNode(), Stateful)
		pushed := ""
		cn.SetOnPush(func(push Reply) { pushed = string(push) })
		batch := send(cn, Words{"A"}, Words{"B"})
		w.take()
		feed(t, r, reply+">1\r\n"+reply+reply, step)
		if string(batch.Reply(0)) != reply || string(batch.Reply(1)) != reply || pushed != ">1\r\n"+reply {
			t.Errorf("steps of %d changed a reply", step)
		}
		if r.lent != nil || cap(r.buf)+cap(r.push) > idleBuffer || !w.stopIfIdle() || w.buf != nil {
			t.Errorf("steps of %d left a buffer", step)
		}
	}
}
