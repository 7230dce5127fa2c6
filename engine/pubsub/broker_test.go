package pubsub

import (
	"maps"
	"slices"
	"testing"

	"github.com/tiercel-cache/tiercel/internal/resp"
	"github.com/tiercel-cache/tiercel/internal/store"
)

func newSubscriber() *store.Client { return &store.Client{OnPush: func() {}} }

func received(s *store.Client) string {
	var out resp.Writer
	s.DrainPushes(&out)
	return string(out.Buf)
}

func TestPublishReachesTheSubscribersOfItsKind(t *testing.T) {
	var b Broker
	plain, resp3, pattern, shard := newSubscriber(), newSubscriber(), newSubscriber(), newSubscriber()
	resp3.RESP3.Store(true)
	b.add(plain, Channel, "ab")
	b.add(plain, Channel, "ab")
	b.add(resp3, Channel, "ab")
	b.add(pattern, Pattern, "a*")
	b.add(pattern, Pattern, "b*")
	b.add(shard, ShardChannel, "ab")
	if n := b.Publish(Channel, []byte("ab"), []byte("1")); n != 3 {
		t.Errorf("the channel has %d receivers, want 3", n)
	}
	if n := b.Publish(ShardChannel, []byte("ab"), []byte("2")); n != 1 {
		t.Errorf("the shard channel has %d receivers, want 1", n)
	}
	for s, want := range map[*store.Client]string{
		plain:   "*3\r\n$7\r\nmessage\r\n$2\r\nab\r\n$1\r\n1\r\n",
		resp3:   ">3\r\n$7\r\nmessage\r\n$2\r\nab\r\n$1\r\n1\r\n",
		pattern: "*4\r\n$8\r\npmessage\r\n$2\r\na*\r\n$2\r\nab\r\n$1\r\n1\r\n",
		shard:   "*3\r\n$8\r\nsmessage\r\n$2\r\nab\r\n$1\r\n2\r\n",
	} {
		if got := received(s); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestATopicGoesWithItsLastSubscriber(t *testing.T) {
	var b Broker
	first, second := newSubscriber(), newSubscriber()
	b.remove(first, Channel, "never")
	for kind := range kinds {
		b.add(first, kind, "b")
		b.add(first, kind, "a")
	}
	b.add(second, Channel, "a")
	if got := b.topicsOf(first, Pattern); !slices.Equal(got, []string{"a", "b"}) {
		t.Errorf("the patterns are %q", got)
	}
	b.Forget(first)
	left := slices.Collect(maps.Keys(b.subscribers[Channel]))
	if !slices.Equal(left, []string{"a"}) || len(b.subscribers[Channel]["a"]) != 1 || b.Count(Pattern)+b.Count(ShardChannel)+len(b.topicsOf(first, Channel)) != 0 {
		t.Errorf("more than the other's subscription is left: %q", left)
	}
	b.remove(second, Channel, "a")
	if b.Publish(Channel, []byte("a"), nil) != 0 || b.Count(Channel)+len(b.topicsOf(second, Channel)) != 0 {
		t.Error("a subscription is left")
	}
}
