package commands

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tiercel-cache/tiercel/internal/resp"
	"github.com/tiercel-cache/tiercel/internal/setting"
	"github.com/tiercel-cache/tiercel/internal/store"
	"github.com/tiercel-cache/tiercel/proxy"
	"github.com/tiercel-cache/tiercel/proxy/wire"
)

func clientInfo(c *proxy.Conn, _ [][]byte) error {
	c.Out.Verbatim(c.String() + "\n")
	return nil
}

func (h handlers) clientList(c *proxy.Conn, args [][]byte) error {
	var conns []*proxy.Conn
	var elsewhere []store.RemoteClient
	switch {
	case len(args) == 2:
		conns, elsewhere = h.server.Conns(), h.clientsElsewhere()
	case len(args) == 4 && resp.Is(args[2], "type"):
		isOfType, err := typeFilter(args[3])
		if err != nil {
			return err
		}
		conns = slices.DeleteFunc(h.server.Conns(), func(other *proxy.Conn) bool { return !isOfType(other) })
		elsewhere = slices.DeleteFunc(h.clientsElsewhere(), func(other store.RemoteClient) bool { return !resp.Is(args[3], remoteType(&other)) })
	case len(args) > 3 && resp.Is(args[2], "id"):
		var missing []int64
		for _, arg := range args[3:] {
			id, isNumber := resp.ParseInt(arg)
			if !isNumber {
				return resp.Error("ERR Invalid client ID")
			}
			if other, isOwn := h.server.Conn(id); other != nil {
				conns = append(conns, other)
			} else if !isOwn {
				missing = append(missing, id)
			}
		}
		if missing != nil {
			elsewhere = slices.DeleteFunc(h.clientsElsewhere(), func(other store.RemoteClient) bool { return !slices.Contains(missing, other.ID) })
		}
	default:
		return resp.ErrSyntax
	}
	var lines strings.Builder
	for _, other := range conns {
		lines.WriteString(other.String() + "\n")
	}
	for i := range elsewhere {
		lines.WriteString(describeRemote(&elsewhere[i]) + "\n")
	}
	c.Out.Verbatim(lines.String())
	return nil
}

func (h handlers) clientsElsewhere() []store.RemoteClient {
	if remote := h.server.Remote; remote != nil {
		return remote.ClientsElsewhere()
	}
	return nil
}

func remoteType(client *store.RemoteClient) string {
	if client.Subscribed {
		return "pubsub"
	}
	return "normal"
}

// describeRemote has only the fields that other sidecars make known.
func describeRemote(client *store.RemoteClient) string {
	flags := "N"
	if client.Subscribed {
		flags = "P"
	}
	return fmt.Sprintf("id=%d addr=%s name=%s age=%d flags=%s db=%d sidecar=%s",
		client.ID, client.Addr, client.Name, max(time.Since(client.Opened), 0)/time.Second, flags, client.DB, client.Sidecar)
}

type connFilter func(*proxy.Conn) bool

func (h handlers) clientKill(c *proxy.Conn, args [][]byte) error {
	if len(args) == 3 {
		if h.killAll(c, addressFilter(args[2], (*wire.Socket).RemoteAddress)) == 0 {
			return resp.Error("ERR No such client")
		}
		return ok(c, nil)
	}
	// Of a filter that is given twice, the last counts.
	filters := map[string]connFilter{"skipme": func(other *proxy.Conn) bool { return other != c }}
	for pair := range slices.Chunk(args[2:], 2) {
		if len(pair) < 2 {
			return resp.ErrSyntax
		}
		name := strings.ToLower(string(pair[0]))
		filter, err := h.killFilter(c, name, pair[1])
		if err != nil {
			return err
		}
		filters[name] = filter
	}
	c.Out.Int(h.killAll(c, func(other *proxy.Conn) bool {
		for _, matches := range filters {
			if !matches(other) {
				return false
			}
		}
		return true
	}))
	return nil
}

func (h handlers) killAll(c *proxy.Conn, matches connFilter) (killed int) {
	for _, other := range h.server.Conns() {
		if matches(other) {
			other.CloseBy(c)
			killed++
		}
	}
	return killed
}

func (h handlers) killFilter(c *proxy.Conn, name string, value []byte) (connFilter, error) {
	n, isNumber := resp.ParseInt(value)
	switch name {
	case "id":
		if !isNumber || n < 1 {
			return nil, resp.Error("ERR client-id should be greater than 0")
		}
		return func(other *proxy.Conn) bool { return other.Client.ID == n }, nil
	case "maxage":
		if !isNumber {
			return nil, resp.Error("ERR maxage is not an integer or out of range")
		}
		if n < 1 {
			return nil, resp.Error("ERR maxage should be greater than 0")
		}
		return func(other *proxy.Conn) bool { return time.Since(other.Opened) >= setting.Duration(n, time.Second) }, nil
	case "type":
		return typeFilter(value)
	case "addr":
		return addressFilter(value, (*wire.Socket).RemoteAddress), nil
	case "laddr":
		return addressFilter(value, (*wire.Socket).LocalAddress), nil
	case "user":
		user := h.server.ACL.Users.Find(string(value))
		if user == nil {
			return nil, resp.Errorf("ERR No such user '%s'", resp.BeforeNUL(value))
		}
		return func(other *proxy.Conn) bool { return other.Login.User() == user }, nil
	case "skipme":
		if skip := resp.Is(value, "yes"); skip || resp.Is(value, "no") {
			return func(other *proxy.Conn) bool { return !skip || other != c }, nil
		}
	}
	return nil, resp.ErrSyntax
}

func addressFilter(address []byte, of func(*wire.Socket) string) connFilter {
	return func(c *proxy.Conn) bool { return of(&c.Wire.Socket) == string(address) }
}

func typeFilter(name []byte) (connFilter, error) {
	switch kind := strings.ToLower(string(name)); kind {
	case "normal", "pubsub":
		return func(c *proxy.Conn) bool { return c.Client.Subscribed.Load() == (kind == "pubsub") }, nil
	case "master", "replica", "slave":
		return func(*proxy.Conn) bool { return false }, nil
	}
	return nil, resp.Errorf("ERR Unknown client type '%s'", resp.BeforeNUL(name))
}
