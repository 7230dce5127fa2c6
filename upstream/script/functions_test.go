package script

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/tiercel-cache/tiercel/e2e/fakeredis"
	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/resp"
	"github.com/tiercel-cache/tiercel/upstream/client"
	"github.com/tiercel-cache/tiercel/upstream/rowcache"
	"github.com/tiercel-cache/tiercel/upstream/topology"
)

// A direct client may replace a library, and the old code must not run for longer than max_lag.
func TestLibrariesAreListedAgainWithinMaxLag(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const code = "#!lua name=lib\n"
		var w resp.Writer
		w.Array(2)
		for name, code := range map[string]string{"lib": code, guardedPrefix + "lib": guardLibrary("lib", code, false)} {
			w.Raw([]byte("*8\r\n+functions\r\n*1\r\n*2\r\n+name\r\n+f\r\n+engine\r\n+LUA\r\n+library_name\r\n+" + name + "\r\n+library_code\r\n"))
			w.Text(code)
		}
		var network fakeredis.Network
		server, router := network.Server("a:1"), network.Router(t, "redis://a:1", topology.Hooks{})
		server.Answer(string(w.Buf))
		cn := router.Topology.NodeAt("a:1").SharedConn(client.SharedKey{})
		s := &Session{Scripts: &Scripts{Rows: new(rowcache.Cache), MaxLag: fakeredis.MaxLag, Disabled: []*command.Spec{command.Keys}}, Pipe: router.New()}
		for i, listings := range []int{1, 0, 1} {
			request := s.Rewrite(fakeredis.Call("FCALL f 0"), 0, true).Request(cn)
			if got := server.Commands(); len(got) != listings || string(request[1]) != guardedPrefix+"f" {
				t.Errorf("call %d is of %s, after %q", i, request[1], got)
			}
			time.Sleep(fakeredis.MaxLag / 2)
		}
	})
}
