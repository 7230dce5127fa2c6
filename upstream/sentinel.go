package upstream

import (
	"cmp"
	"fmt"
	"net"
	"time"

	"github.com/tiercel-cache/tiercel/internal/syncx"
	"github.com/tiercel-cache/tiercel/upstream/client"
)

// sentinelTimeout is how long the other Sentinels are waited for once one has answered.
const sentinelTimeout = 100 * time.Millisecond

// A sentinelReply is the primary's address according to one Sentinel.
type sentinelReply struct {
	addr  string
	epoch int64
	err   error
}

// askSentinels believes the one that has seen the latest failover, since another may be cut off.
func (s *Store) askSentinels(sentinels []*client.Node) error {
	answers := make(chan sentinelReply, len(sentinels))
	for _, n := range sentinels {
		go func() { answers <- askForPrimary(n, s.opts.Endpoint.Service) }()
	}
	var best sentinelReply
	var enough <-chan time.Time
	for left := len(sentinels); left > 0; left-- {
		select {
		case reply := <-answers:
			if best.addr == "" || reply.addr != "" && reply.epoch > best.epoch {
				best = reply
			}
			if enough == nil && reply.addr != "" {
				enough = time.After(sentinelTimeout)
			}
		case <-enough:
			left = 0
		}
	}
	if best.err != nil {
		return best.err
	}
	if shards := s.topology.Load().Shards; best.epoch < s.sentinelEpoch && shards[0].Primary.Health.Cause() == nil {
		return nil
	}
	s.sentinelEpoch = best.epoch
	s.setTopology(s.standalone(s.nodeAt(best.addr)))
	return nil
}

func askForPrimary(n *client.Node, service string) sentinelReply {
	// During a failover only the first of these names the new primary.
	replies, err := n.SharedConn(client.SharedKey{}).Do(words{"SENTINEL", "get-master-addr-by-name", service}, words{"SENTINEL", "master", service})
	if err == nil && replies[0].IsNull() {
		err = fmt.Errorf("it knows no primary named %q", service)
	} else if err = cmp.Or(err, client.FirstError(replies).Err()); err == nil {
		if addr := replies[0].Items(); len(addr) == 2 {
			return sentinelReply{addr: net.JoinHostPort(addr[0].Text(), addr[1].Text()), epoch: replies[1].Field("config-epoch").Int()}
		}
		err = client.ErrMalformed
	}
	return sentinelReply{err: fmt.Errorf("the Sentinel at %s: %w", n.Addr, err)}
}

// listenToSentinel refreshes the topology as soon as a Sentinel announces a failover. Until the old
// primary learns of it too, it accepts writes that will be lost.
func (s *Store) listenToSentinel(addr string) {
	n := client.NewNode(s.ctx, &s.nodeOpts, addr, s.opts.Endpoint.SentinelLogin)
	for ok := true; ok; ok = syncx.Sleep(s.ctx, time.Second) {
		cn := n.Open(client.Mode{RESP3: true}, client.Stateless, func(Reply) { s.wantRefresh.Wake() })
		_, err := cn.Subscribe(words{"SUBSCRIBE", "+promoted-slave", "+switch-master"})
		for err == nil && syncx.Sleep(cn.Ctx, s.opts.Timeout) {
			_, err = cn.Do(words{"PING"})
		}
		cn.Close()
	}
}
