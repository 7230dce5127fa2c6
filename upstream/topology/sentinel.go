package topology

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
func (m *Monitor) askSentinels(sentinels []*client.Node) error {
	answers := make(chan sentinelReply, len(sentinels))
	for _, n := range sentinels {
		go func() { answers <- askForPrimary(n, m.Endpoint.Service) }()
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
	if shards := m.Map().Shards; best.epoch < m.sentinelEpoch && shards[0].Primary.Health.Cause() == nil {
		return nil
	}
	m.sentinelEpoch = best.epoch
	m.setMap(m.standalone(m.NodeAt(best.addr)))
	return nil
}

func askForPrimary(n *client.Node, service string) sentinelReply {
	// During a failover only the first of these names the new primary.
	replies, err := n.SharedConn(client.SharedKey{}).Do(client.Words{"SENTINEL", "get-master-addr-by-name", service}, client.Words{"SENTINEL", "master", service})
	err = cmp.Or(err, client.FirstError(replies).Err())
	switch {
	case replies != nil && replies[0].IsNull():
		err = fmt.Errorf("it knows no primary named %q", service)
	case err == nil && len(replies[0].Items()) != 2:
		err = client.ErrMalformed
	case err == nil:
		addr := replies[0].Items()
		return sentinelReply{addr: net.JoinHostPort(addr[0].Text(), addr[1].Text()), epoch: replies[1].Field("config-epoch").Int()}
	}
	return sentinelReply{err: fmt.Errorf("the Sentinel at %s: %w", n.Addr, err)}
}

// listenToSentinel refreshes the topology as soon as a Sentinel announces a failover. Until the old
// primary learns of it too, it accepts writes that will be lost.
func (m *Monitor) listenToSentinel(addr string) {
	n := client.NewNode(m.Ctx, &m.nodeOpts, addr, m.Endpoint.SentinelLogin)
	for ok := true; ok; ok = syncx.Sleep(m.Ctx, time.Second) {
		cn := n.Open(client.Mode{RESP3: true}, client.Stateless, func(client.Reply) { m.Refresh() })
		_, err := cn.Subscribe(client.Words{"SUBSCRIBE", "+promoted-slave", "+switch-master"})
		for err == nil && syncx.Sleep(cn.Ctx, m.Timeout) {
			_, err = cn.Do(client.Words{"PING"})
		}
		cn.Close()
	}
}
