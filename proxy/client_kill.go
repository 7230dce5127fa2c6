package proxy

import (
	"slices"
	"strings"
	"time"

	"github.com/tiercel-cache/tiercel/internal/resp"
	"github.com/tiercel-cache/tiercel/internal/setting"
)

type connFilter func(*Conn) bool

func (c *Conn) clientKill(args [][]byte) error {
	if len(args) == 3 {
		if c.killAll(addressFilter(args[2], (*Conn).remoteAddress)) == 0 {
			return resp.Error("ERR No such client")
		}
		c.Out.OK()
		return nil
	}
	// Of a filter that is given twice, the last counts.
	filters := map[string]connFilter{"skipme": c.isOther}
	for pair := range slices.Chunk(args[2:], 2) {
		if len(pair) < 2 {
			return resp.ErrSyntax
		}
		name := strings.ToLower(string(pair[0]))
		filter, err := c.killFilter(name, pair[1])
		if err != nil {
			return err
		}
		filters[name] = filter
	}
	c.Out.Int(c.killAll(func(other *Conn) bool {
		for _, matches := range filters {
			if !matches(other) {
				return false
			}
		}
		return true
	}))
	return nil
}

func (c *Conn) isOther(other *Conn) bool { return other != c }

func (c *Conn) killAll(matches connFilter) (killed int) {
	for _, other := range c.server.Conns() {
		if matches(other) {
			other.closeBy(c)
			killed++
		}
	}
	return killed
}

func (c *Conn) killFilter(name string, value []byte) (connFilter, error) {
	n, isNumber := resp.ParseInt(value)
	switch name {
	case "id":
		if !isNumber || n < 1 {
			return nil, resp.Error("ERR client-id should be greater than 0")
		}
		return func(other *Conn) bool { return other.client.ID == n }, nil
	case "maxage":
		if !isNumber {
			return nil, resp.Error("ERR maxage is not an integer or out of range")
		}
		if n < 1 {
			return nil, resp.Error("ERR maxage should be greater than 0")
		}
		return func(other *Conn) bool { return other.age() >= setting.Duration(n, time.Second) }, nil
	case "type":
		return typeFilter(value)
	case "addr":
		return addressFilter(value, (*Conn).remoteAddress), nil
	case "laddr":
		return addressFilter(value, (*Conn).localAddress), nil
	case "user":
		user := c.server.users.Find(string(value))
		if user == nil {
			return nil, resp.Errorf("ERR No such user '%s'", resp.BeforeNUL(value))
		}
		return func(other *Conn) bool { return other.user.Load() == user }, nil
	case "skipme":
		if skip := resp.Is(value, "yes"); skip || resp.Is(value, "no") {
			return func(other *Conn) bool { return !skip || other != c }, nil
		}
	}
	return nil, resp.ErrSyntax
}

func addressFilter(address []byte, of func(*Conn) string) connFilter {
	return func(c *Conn) bool { return of(c) == string(address) }
}

func typeFilter(name []byte) (connFilter, error) {
	switch kind := strings.ToLower(string(name)); kind {
	case "normal", "pubsub":
		return func(c *Conn) bool { return c.client.Subscribed.Load() == (kind == "pubsub") }, nil
	case "master", "replica", "slave":
		return func(*Conn) bool { return false }, nil
	}
	return nil, resp.Errorf("ERR Unknown client type '%s'", resp.BeforeNUL(name))
}
