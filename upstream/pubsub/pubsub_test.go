package pubsub_test

import (
	"strings"
	"testing"
	"testing/synctest"

	"github.com/tiercel-cache/tiercel/e2e/fakeredis"
	"github.com/tiercel-cache/tiercel/internal/resp"
	"github.com/tiercel-cache/tiercel/upstream/pubsub"
	"github.com/tiercel-cache/tiercel/upstream/topology"
)

func TestSubscriptionsOverACluster(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var network fakeredis.Network
		var host fakeredis.Host
		network.SetShards("home:1", "away:1")
		home, away := network.Server("home:1"), network.Server("away:1")
		const message = ">3\r\n+message\r\n+news\r\n+text\r\n"
		home.Handle(func(_ *fakeredis.Conn, line string) string { return map[string]string{"SUBSCRIBE news": message}[line] })
		away.Handle(func(_ *fakeredis.Conn, line string) string {
			return map[string]string{"SSUBSCRIBE d": "-MOVED 1 home:1\r\n"}[line]
		})
		s := &pubsub.Subscriptions{Pipe: network.Router(t, "redis://home:1", topology.Hooks{}).New()}
		s.Pipe.Client = host.Client(1)

		for _, step := range []struct {
			line, ends, atHome, elsewhere string
		}{
			{"SUBSCRIBE news", ":1\r\n", "SUBSCRIBE news", ""},
			{"SUBSCRIBE news", ":1\r\n", "", ""},
			{"PSUBSCRIBE __key*", ":2\r\n", "PSUBSCRIBE __key*", "PSUBSCRIBE __key*"},
			{"SSUBSCRIBE a b", ":2\r\n", "SSUBSCRIBE b", "SSUBSCRIBE a"},
			{"SSUBSCRIBE d", "moving between the upstream's nodes\r\n", "", "SSUBSCRIBE d,SUNSUBSCRIBE d"},
			{"PUNSUBSCRIBE", ":1\r\n", "PUNSUBSCRIBE __key*", "PUNSUBSCRIBE __key*"},
		} {
			var out resp.Writer
			if err := s.Run(fakeredis.Call(step.line), &out); err != nil {
				out.Error(err)
			}
			atHome, elsewhere := strings.Join(home.Commands(), ","), strings.Join(away.Commands(), ",")
			if !strings.HasSuffix(string(out.Buf), step.ends) || atHome != step.atHome || elsewhere != step.elsewhere {
				t.Fatalf("%s: got %q, and the shards %q and %q", step.line, out.Buf, atHome, elsewhere)
			}
			if strings.HasPrefix(step.line, "PUN") && !strings.HasPrefix(string(out.Buf), message) {
				t.Errorf("the message does not come before the confirmation: %q", out.Buf)
			}
		}
		away.SetDown(true)
		synctest.Wait()
		if !host.HungUp.Load() {
			t.Error("a client that may have missed a message is still there")
		}
		s.Close()
		if s.Pipe.Client.Subscribed.Load() || s.OnEveryShard.Load() {
			t.Error("a subscription is left")
		}
	})
}
