package rowcache

import (
	"slices"

	"github.com/tiercel-cache/tiercel/internal/cache"
	"github.com/tiercel-cache/tiercel/internal/resp"
	"github.com/tiercel-cache/tiercel/internal/unsafex"
	"github.com/tiercel-cache/tiercel/upstream/client"
)

// putValue writes the type in ARGV[first], and the text or fields behind it, to KEYS[1].
const putValue = `local function put(first, life)
  local kind = ARGV[first]
  local add = ({string = 'SET', hash = 'HSET', set = 'SADD', zset = 'ZADD', list = 'RPUSH'})[kind]
  redis.call('DEL', KEYS[1])
  for i = first + 1, #ARGV, 200 do
    local part = {unpack(ARGV, i, math.min(i + 199, #ARGV))}
    for j = 1, kind == 'zset' and #part or 0, 2 do part[j], part[j + 1] = part[j + 1], part[j] end
    redis.call(add, KEYS[1], unpack(part))
  end
  if life ~= '0' then redis.call('PEXPIRE', KEYS[1], life) end
end
`

// appendValue appends putValue's arguments.
func appendValue(request client.Words, value *cache.Value) client.Words {
	switch {
	case !value.Exists():
		return append(request, cache.Nil.String())
	case value.Type == cache.String:
		return append(request, value.Type.String(), unsafex.String(value.Text))
	}
	request = append(slices.Grow(request, 1+len(value.Fields)), value.Type.String())
	for _, field := range value.Fields {
		request = append(request, unsafex.String(field))
	}
	return request
}

// readWhole is the command that reads all of a key's value.
func readWhole(kind cache.Type, key string) client.Words {
	switch kind {
	case cache.Hash:
		return client.Words{"HGETALL", key}
	case cache.Set:
		return client.Words{"SMEMBERS", key}
	case cache.SortedSet:
		return client.Words{"ZRANGE", key, "0", "-1", "WITHSCORES"}
	case cache.List:
		return client.Words{"LRANGE", key, "0", "-1"}
	default:
		return client.Words{"GET", key}
	}
}

// RequestsFor has a request for each command that a type of value runs, beyond Requests.
func RequestsFor(kind cache.Type) [][]string {
	switch kind {
	case cache.Set:
		return [][]string{readWhole(kind, ProbeKey), {"SADD", ProbeKey, "m"}}
	case cache.SortedSet:
		return [][]string{readWhole(kind, ProbeKey), {"ZADD", ProbeKey, "0", "m"}}
	case cache.List:
		return [][]string{readWhole(kind, ProbeKey), {"RPUSH", ProbeKey, "e"}}
	default:
		return nil
	}
}

// decodeValue takes the reply to readWhole, and refers to it. It returns Nil for anything but a value of the type.
func decodeValue(kind cache.Type, reply client.Reply) cache.Value {
	token := reply.Token()
	if token.Kind == '$' {
		return cache.Value{Type: cache.String, Text: reply.Bytes()}
	}
	if token.Children == 0 || token.Children%kind.Width() != 0 {
		return cache.Value{}
	}
	value := cache.Value{Type: kind, Fields: make([][]byte, token.Children)}
	var scratch [32]byte
	for i, item := range reply.Items() {
		text := item.Bytes()
		if kind == cache.SortedSet && i%2 == 1 { // each version of the server has its own way to write a score
			score, _ := resp.ParseFloat(text)
			if usual := resp.AppendFloat(scratch[:0], score); string(usual) != string(text) {
				text = slices.Clone(usual)
			}
		}
		value.Fields[i] = text
	}
	return value
}

// checksum shows a write that did not come from a fill.
func checksum(value *cache.Value) string {
	return hexToken(value.Checksum())
}
