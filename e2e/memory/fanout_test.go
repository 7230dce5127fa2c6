package memory

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/tiercel-cache/tiercel/e2e/resptest"
	"github.com/tiercel-cache/tiercel/e2e/testenv"
)

func encode(args ...string) string {
	b := new(batch)
	b.add(args...)
	return string(b.Buf)
}

// textOf differs from place to place, so that a piece that is lost, repeated or moved shows.
func textOf(bytes int) string {
	var text strings.Builder
	for text.Len() < bytes {
		fmt.Fprint(&text, text.Len(), strings.Repeat("m", 100))
	}
	return text.String()[:bytes]
}

// inBothModes gives the engine so many bytes of data that it may evict, and fails if it does.
func inBothModes(t *testing.T, limit, data int, body func(*testing.T, *process), flags ...string) {
	t.Run("engine", func(t *testing.T) {
		p := startEvicting(t, limit, flags...)
		p.write(1, data, setsOf(1000))
		before := p.info("evicted_keys")
		body(t, p)
		if evicted := p.info("evicted_keys") - before; evicted > 0 {
			t.Errorf("%d keys were evicted", evicted)
		}
	})
	t.Run("upstream", func(t *testing.T) {
		p := start(t, limit, append(flags, "--upstream", testenv.StartRedis(t, testenv.Redis).URL())...)
		p.Await("SET k v", "OK")
		body(t, p)
	})
}

type subscriber struct {
	*resptest.Client
	start string // of its messages, up to the text
}

// subscribe has the nth subscriber of the channel "news" use one of the protocols, and the name or a pattern of its own.
func subscribe(c *resptest.Client, n int) subscriber {
	request, words := "SUBSCRIBE news", []string{"message", "news", ""}
	if pattern := fmt.Sprintf("new[s%d]", n); n%3 == 1 {
		request, words = "PSUBSCRIBE "+pattern, []string{"pmessage", pattern, "news", ""}
	}
	start := strings.TrimSuffix(encode(words...), "$0\r\n\r\n")
	if n%2 == 1 {
		c.Do("HELLO 3")
		start = ">" + start[1:]
	}
	c.Do(request)
	return subscriber{c, start}
}

func (p *process) subscribers(count int) (all []subscriber) {
	for n := range count {
		all = append(all, subscribe(resptest.Dial(p.t, p.Addr), n))
	}
	return all
}

func (s subscriber) expect(t *testing.T, text string) {
	t.Helper()
	if got, ok := strings.CutPrefix(s.ReadRaw(), fmt.Sprintf("%s$%d\r\n", s.start, len(text))); !ok || got[:len(got)-2] != text {
		t.Fatalf("got %.80q, want %.80q", got, text)
	}
}

// expectAtOnce has all read side by side. A socket that has been full on loopback may stay silent until its next
// window probe, and the wait for that doubles while it is unread, so many that read in turn can take minutes.
func expectAtOnce(t *testing.T, all []subscriber, messages int, text string) {
	var reading sync.WaitGroup
	for _, s := range all {
		reading.Go(func() {
			parts := []string{fmt.Sprintf("%s$%d\r\n", s.start, len(text)), text, "\r\n"}
			if err := s.Consume(slices.Repeat(parts, messages)...); err != nil {
				t.Error(err)
			}
		})
	}
	reading.Wait()
}

func TestAMessageToManyIsHeldOnce(t *testing.T) {
	inBothModes(t, 128*megabyte, 55*megabyte, func(t *testing.T, p *process) {
		all, text := p.subscribers(300), textOf(megabyte)
		p.SendRaw(encode("PUBLISH", "news", text))
		p.Expect("300")
		expectAtOnce(t, all, 1, text)
	})
}

// withTLS returns the flags for a second listener, and the way to connect to it.
func withTLS(t *testing.T) (flags []string, dial func(*testing.T) *resptest.Client) {
	dir := t.TempDir()
	certificate, config := filepath.Join(dir, "tls.pem"), filepath.Join(dir, "config.yaml")
	testenv.WriteCertificate(t, certificate)
	if err := os.WriteFile(config, fmt.Appendf(nil, "tls: {cert_file: %q, key_file: %[1]q}", certificate), 0o600); err != nil {
		t.Fatal(err)
	}
	trust, secure := &tls.Config{RootCAs: x509.NewCertPool(), ServerName: "127.0.0.1"}, testenv.FreeAddr(t)
	pem, _ := os.ReadFile(certificate) // or the handshake fails
	trust.RootCAs.AppendCertsFromPEM(pem)
	return []string{"--config", config, "--listen", "tls://" + secure}, func(t *testing.T) *resptest.Client {
		c := resptest.Dial(t, secure)
		c.Conn = tls.Client(c.Conn, trust)
		return c
	}
}

// No socket takes this message at once, so it waits in each subscriber's output with others behind it.
func TestAMessageThatWaitsIsHeldOnce(t *testing.T) {
	flags, dialTLS := withTLS(t)
	inBothModes(t, 128*megabyte, 40*megabyte, func(t *testing.T, p *process) {
		all, text := p.subscribers(8), textOf(6*megabyte)
		for n := range 8 {
			all = append(all, subscribe(dialTLS(t), n))
		}
		p.SendRaw(encode("PUBLISH", "news", "first") + encode("PUBLISH", "news", text) + encode("PUBLISH", "news", "last"))
		p.Expect("16", "16", "16")
		all[0].Close()
		for _, s := range all[1:] {
			s.expect(t, "first")
			s.expect(t, text)
			s.expect(t, "last")
			s.Await("PING alive", "alive")
		}
		// A large reply takes the same way, with TLS and without.
		for _, s := range []subscriber{all[1], all[9]} {
			echo := encode("ECHO", text[:megabyte])
			s.SendRaw("RESET\r\n" + echo + "PING\r\n" + echo)
			s.Expect("RESET", `"`+text[:megabyte]+`"`, "PONG", `"`+text[:megabyte]+`"`)
		}
		eventually(t, "the message is freed", func() bool { return p.info("mem_clients_normal") < megabyte })
	}, flags...)
}

func TestABurstOfSmallMessagesIsPaced(t *testing.T) {
	inBothModes(t, small, 8*megabyte, func(t *testing.T, p *process) {
		const messages = 120
		all, text := p.subscribers(300), textOf(900)
		p.SendRaw(strings.Repeat(encode("PUBLISH", "news", text), messages))
		for range messages {
			p.Expect("300")
		}
		expectAtOnce(t, all, messages, text)
	})
}

func TestABurstOfNotificationsIsPaced(t *testing.T) {
	inBothModes(t, small, 10*megabyte, func(t *testing.T, p *process) {
		const writers, writes = 4, 80
		p.Play("CONFIG SET notify-keyspace-events E$ => OK")
		var all []subscriber
		for range 300 {
			c := resptest.Dial(t, p.Addr)
			c.Do("SUBSCRIBE __keyevent@0__:set")
			all = append(all, subscriber{c, "*3\r\n$7\r\nmessage\r\n$18\r\n__keyevent@0__:set\r\n"})
		}
		var writing []*resptest.Client
		for range writers {
			writing = append(writing, resptest.Dial(t, p.Addr))
		}
		key := textOf(900)
		for _, c := range writing {
			c.SendRaw(strings.Repeat(encode("SET", key, "v"), writes))
		}
		for _, c := range writing {
			c.Expect(slices.Repeat([]string{"OK"}, writes)...)
		}
		expectAtOnce(t, all, writers*writes, key)
	})
}

func TestOnlyTheSubscriberThatDoesNotReadIsClosed(t *testing.T) {
	inBothModes(t, small, 8*megabyte, func(t *testing.T, p *process) {
		reader, text := p.subscribers(4)[0], textOf(megabyte)
		for i := range 30 {
			p.SendRaw(encode("PUBLISH", "news", text[i:]))
			if reply := p.Next(); reply[0] == '-' {
				t.Fatal(reply)
			}
			reader.expect(t, text[i:])
		}
		p.Await("PUBLISH news last", "1")
	})
}

func TestAFullCacheMakesRoomForOneMessage(t *testing.T) {
	p := startEvicting(t, small)
	p.write(1, small/2, setsOf(1000))
	all, text := p.subscribers(3), textOf(4*megabyte)
	p.SendRaw(encode("PUBLISH", "news", text))
	p.Expect("3")
	for _, s := range all {
		s.expect(t, text)
	}
}

func TestAMessageThatDoesNotFitIsRefused(t *testing.T) {
	p := start(t, small)
	s := p.subscribers(1)[0]
	p.Play(`EVAL "local m = string.rep('m', 2^20) for i = 1, 100 do redis.call('PUBLISH', 'news', m) end" 0 => -OOM the message does not fit...`)
	p.Play("PUBLISH news last => 1")
	for !strings.HasSuffix(s.ReadRaw(), "last\r\n") {
		continue
	}
}

func TestAnInvalidationForManyIsHeldOnce(t *testing.T) {
	inBothModes(t, small, 8*megabyte, func(t *testing.T, p *process) {
		var all []subscriber
		for range 100 {
			c := resptest.Dial(t, p.Addr)
			c.Do("HELLO 3")
			c.Play("CLIENT TRACKING ON BCAST => OK")
			all = append(all, subscriber{c, ">2\r\n$10\r\ninvalidate\r\n*1\r\n"})
		}
		key := textOf(megabyte / 2)
		p.SendRaw(encode("SET", key, "v"))
		p.Expect("OK")
		expectAtOnce(t, all, 1, key)
	})
}

func TestMonitorsOfLargeValues(t *testing.T) {
	inBothModes(t, 128*megabyte, 10*megabyte, func(t *testing.T, p *process) {
		var reader *resptest.Client
		for range 4 {
			reader = resptest.Dial(t, p.Addr)
			reader.Play("MONITOR => OK")
		}
		text := textOf(8 * megabyte)
		for i, value := range []string{text, text, text, text, strings.Repeat("\x00", len(text))} {
			p.SendRaw(encode("SET", "big", value))
			p.Expect("OK")
			line := reader.ReadRaw()
			// A line for which there is no room is shortened, as the last must be at four times its value's size.
			if !strings.HasSuffix(line, `"SET" "big" "`+value+"\"\r\n") && (i == 0 || !strings.HasSuffix(line, " more bytes)\"\r\n")) {
				t.Fatalf("line %d is %.200q", i, line)
			}
		}
	})
}

func TestALongSlowlogKeepsToItsShare(t *testing.T) {
	inBothModes(t, small, 8*megabyte, func(_ *testing.T, p *process) {
		p.Play("CONFIG SET slowlog-log-slower-than 0 slowlog-max-len 1000000 => OK")
		del := strings.Fields("DEL" + strings.Repeat(" "+strings.Repeat("k", 128), 30))
		p.write(1, small, batchOf(func(int) []string { return del }))
	})
}
