package upstream

import (
	"cmp"
	"fmt"
	"net"
	"time"

	"github.com/tiercel-cache/tiercel/internal/syncx"
)

// sentinelPatience is how long the other Sentinels are waited for once one has answered.
const sentinelPatience = 100 * time.Millisecond

// An opinion is one Sentinel's word on the primary.
type opinion struct {
	addr  string
	epoch int64
	err   error
}

// askSentinels believes the one that has seen the latest failover, since another may be cut off.
func (s *Store) askSentinels(sentinels []*node) error {
	opinions := make(chan opinion, len(sentinels))
	for _, n := range sentinels {
		go func() { opinions <- n.askForPrimary(s.opts.Endpoint.Service) }()
	}
	var best opinion
	var enough <-chan time.Time
	for left := len(sentinels); left > 0; left-- {
		select {
		case o := <-opinions:
			if best.addr == "" || o.addr != "" && o.epoch > best.epoch {
				best = o
			}
			if enough == nil && o.addr != "" {
				enough = time.After(sentinelPatience)
			}
		case <-enough:
			left = 0
		}
	}
	if best.err != nil {
		return best.err
	}
	if shards := s.table.Load().shards; best.epoch < s.sentinelEpoch && shards[0].primary.trouble.cause() == nil {
		return nil
	}
	s.sentinelEpoch = best.epoch
	s.adopt(s.standalone(s.nodeAt(best.addr)))
	return nil
}

func (n *node) askForPrimary(service string) opinion {
	// During a failover only the first of these names the new primary.
	replies, err := n.share(lane{}).ask(words{"SENTINEL", "get-master-addr-by-name", service}, words{"SENTINEL", "master", service})
	if err == nil && replies[0].IsNull() {
		err = fmt.Errorf("it knows no primary named %q", service)
	} else if err = cmp.Or(err, firstError(replies).Err()); err == nil {
		if addr := replies[0].Items(); len(addr) == 2 {
			return opinion{addr: net.JoinHostPort(addr[0].Text(), addr[1].Text()), epoch: replies[1].field("config-epoch").Int()}
		}
		err = errMalformed
	}
	return opinion{err: fmt.Errorf("the Sentinel at %s: %w", n.addr, err)}
}

// listenToSentinel has the Sentinels asked as soon as one speaks of a failover. Until the old primary
// hears of it too, it accepts writes that will be lost.
func (s *Store) listenToSentinel(addr string) {
	n := s.newNode(addr, s.opts.Endpoint.SentinelLogin)
	for ok := true; ok; ok = syncx.Sleep(s.ctx, time.Second) {
		l := n.open(dialect{resp3: true}, anyones, func(Reply) { s.wantSurvey.Wake() })
		_, err := l.subscribe(words{"SUBSCRIBE", "+promoted-slave", "+switch-master"})
		for err == nil && syncx.Sleep(l.ctx, s.opts.Timeout) {
			_, err = l.ask(words{"PING"})
		}
		l.close()
	}
}
