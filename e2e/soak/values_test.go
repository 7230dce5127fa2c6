package soak

import (
	"crypto/sha1"
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/tiercel-cache/tiercel/engine/persist/rdb"
	"github.com/tiercel-cache/tiercel/internal/command"
)

// values gives an argument of the request under way.
type values func(*generator) string

// valuesOf looks for "command name", then "group name", then the name alone. It returns nil if there is none.
func valuesOf(s *command.Spec, name string) values {
	if own := valuesByName[s.Name+" "+name]; own != nil {
		return own
	}
	if own := valuesByName[string(s.Group)+" "+name]; own != nil {
		return own
	}
	return valuesByName[name]
}

var valuesByName = byName(map[string]values{
	"value, element, member, member1, member2, field, item, pivot, message, comparison, arg": (*generator).payload,
	"channel, shardchannel, prefix, clientname, connection-name, libname, libver, consumer":  (*generator).payload,
	"numkeys, numfields": func(g *generator) string { g.countAt = len(g.request); return "0" },

	"count, limit, len, num-matches, stream threshold, capacity": func(g *generator) string { return strconv.Itoa(g.between(1, 10_000_000)) },
	"srandmember count, hrandfield count, zrandmember count":     oneOf("1", "-4", "100", "10000000"),
	"offset": func(g *generator) string { return strconv.Itoa(g.between(1, 100+8*g.shape.bytes) - 1) },

	"start": oneOf("0", "0", "1", "-100"), "stop, end": oneOf("-1", "-1", "100"), "list index": oneOf("0", "-1", "500"),
	"min": oneOf("-inf", "0", "-"), "max": oneOf("+inf", "-1", "100", "+"), "cursor": oneOf("0"),
	"increment, decrement, score, weight, rank, min-match-len, expansion, frequency, version, bits, client-id": number(1, 100),
	"bit, setbit value, index, index1, index2, db, destination-db, numlocal, numreplicas":                      number(0, 1),
	"bitfield value": number(0, 100), "encoding": oneOf("u8", "i64"), "error-rate": oneOf("0.01", "0.000001"),
	"longitude, latitude": number(-80, 80), "radius, width, height": oneOf("1", "1000", "40000"),

	"seconds": oneOf("1", "3600"), "milliseconds, ttl, ms": oneOf("50", "3600000"), "min-idle-time": oneOf("0"),
	"unix-time-seconds":      func(*generator) string { return strconv.FormatInt(time.Now().Unix()+3600, 10) },
	"unix-time-milliseconds": func(g *generator) string { return fmt.Sprint(time.Now().UnixMilli() + pick[int64](g, 50, 3600_000)) },
	"timeout":                oneOf("0.01"), "wait timeout, waitaof timeout, stream milliseconds": oneOf("10"), "timeout-ms": oneOf("1000"),

	"group": oneOf("readers"), "stream start": oneOf("-", "0"), "stream end": oneOf("+"), "xreadgroup id": oneOf(">", ">", "0"),
	"id, lastid, max-deleted-id": func(g *generator) string { return "0-" + strconv.Itoa(max(g.index, g.IntN(10))) },
	"xadd id":                    oneOf("0-*"), "last-id": oneOf("9999999999999-0"), "entries-read, entries-added": oneOf("100000000"),

	"pattern, library-name-pattern, parameter": func(g *generator) string { return pick(g, "*", "*1*", "none") + g.serial() },
	"sort pattern, sort_ro pattern":            oneOf("#", "weight:*"), "cache.invalidate pattern": oneOf("row:<id>"),
	"cache key": oneOf("row:1", "string:0"), "type": oneOf("string", "hash"), "digest": oneOf("0123456789abcdef"),
	"serialized-value":                  func(g *generator) string { return dumpOf(g.payload()) },
	"function|restore serialized-value": oneOf(string(rdb.Seal(rdb.AppendLibrary(nil, []byte(library)), dumpVersion))),

	"script":        func(g *generator) string { return echoScript + pick(g, "", " --"+g.payload()) },
	"sha1":          oneOf(fmt.Sprintf("%x", sha1.Sum([]byte(echoScript)))),
	"function-code": func(g *generator) string { return library + " --" + g.payload() },
	"function":      oneOf("echo"), "library-name": oneOf("soak"),

	"username": oneOf("default"), "password": (*generator).payload, "protover": oneOf("2", "3"), "category": oneOf("read"),
	"command, command-name": oneOf("mget", "del"), "module-name": oneOf("bf"), "event": oneOf("command"),
	"section": oneOf("all", "memory"), "pfdebug subcommand": oneOf("GETREG", "TODENSE"),
})

func byName(byList map[string]values) map[string]values {
	all := map[string]values{}
	for list, v := range byList {
		for name := range strings.SplitSeq(list, ", ") {
			all[name] = v
		}
	}
	return all
}

const (
	echoScript  = "return ARGV"
	library     = "#!lua name=soak\nredis.register_function{function_name='echo', callback=function(_, args) return args end, flags={'no-writes'}}"
	dumpVersion = 10
)

func dumpOf(text string) string {
	const stringType = 0
	return string(rdb.Seal(rdb.AppendString([]byte{stringType}, []byte(text)), dumpVersion))
}

func oneOf(choices ...string) values { return func(g *generator) string { return pick(g, choices...) } }

func number(least, most int) values {
	return func(g *generator) string { return strconv.Itoa(least + g.IntN(most-least+1)) }
}

// serial tells the repeats of a long run apart.
func (g *generator) serial() string {
	if g.index < 0 {
		return ""
	}
	return strconv.Itoa(g.index)
}

// payload is as long as the shape says and the request has room for, or else a number.
func (g *generator) payload() string {
	switch size := min(g.shape.bytes, g.left-g.maxBytes/16); {
	case size > 8:
		return g.text(size)
	case g.index >= 0:
		return g.serial()
	}
	return strconv.Itoa(g.IntN(10))
}

const longestText, textStarts = 128 << 20, 1 << 20

// letters is what every long text is a part of, so that none has to be allocated.
var letters = sync.OnceValue(func() string {
	random, block := rand.New(rand.NewPCG(0, 0)), make([]byte, textStarts)
	for i := range block {
		block[i] = 'a' + byte(random.IntN(26))
	}
	return strings.Repeat(string(block), longestText/textStarts+1)
})

func (g *generator) text(size int) string { return letters()[g.IntN(textStarts):][:max(0, size)] }
