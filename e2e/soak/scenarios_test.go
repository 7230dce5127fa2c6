package soak

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/tiercel-cache/tiercel/internal/command"
)

type scenario struct {
	name string
	play func(*worker)
}

var scenarios = []scenario{
	{"fill", (*worker).fill}, {"collection", (*worker).collection}, {"any command", (*worker).anyCommands},
	{"large requests", (*worker).largeRequests}, {"pipeline", (*worker).pipeline}, {"large replies", (*worker).largeReplies},
	{"transaction", (*worker).transaction}, {"script", (*worker).script}, {"messages", (*worker).messages},
	{"monitor", (*worker).monitor}, {"stalled", (*worker).stalled}, {"loads", (*worker).loads}, {"save", (*worker).save},
	{"cold reads", (*worker).coldReads}, {"crowd", (*worker).crowd},
}

// repeat sends count requests, in pipelines that stay within the limit on input. It gives up on one that ends in OOM.
func (w *worker) repeat(count int, next func(i int) request) {
	var requests []request
	for i, size := 0, 0; i < count && w.failure == nil; i++ {
		r := next(i)
		if size += r.size(); size > w.maxBytes && len(requests) > 0 {
			if w.do(requests...).isOOM() {
				return
			}
			requests, size = nil, r.size()
		}
		requests = append(requests, r)
	}
	if len(requests) > 0 {
		w.do(requests...)
	}
}

// fill writes up to the whole limit in values of one size. Some fills expire, so that full and roomy times alternate.
func (w *worker) fill() {
	size, name, seconds := w.between(w.limit>>15, megabyte), w.IntN(4), pick(w.generator, "3", "20", "120")
	w.repeat(w.between(w.limit/4, w.limit)/size, func(i int) request {
		return request{"SET", fmt.Sprint("fill:", name, ":", i), w.text(size), "EX", seconds}
	})
}

// builders has the command that adds to each type.
var builders = map[command.Group]*command.Spec{
	command.GroupString: command.Append, command.GroupBitmap: command.Append, command.GroupHyperLogLog: command.Named("pfadd"),
	command.GroupBloom: command.Named("bf.madd"), command.GroupHash: command.Named("hset"), command.GroupList: command.Named("rpush"),
	command.GroupSet: command.Named("sadd"), command.GroupSortedSet: command.Named("zadd"), command.GroupGeo: command.Named("geoadd"),
	command.GroupStream: command.Named("xadd"),
}

func (w *worker) build(group command.Group, key string, s shape) {
	if group == command.GroupStream {
		w.do(request{"XGROUP", "CREATE", key, "readers", "0", "MKSTREAM"})
		w.repeat(min(max(s.repeats, 3), 20_000), func(int) request { return request{"XADD", key, "0-*", "field", w.text(s.bytes)} })
		return
	}
	r := w.generate(builders[group], s)
	r[1] = key
	w.do(r)
}

// collection makes the keys of one type large, and then uses them.
func (w *worker) collection() {
	group := pick(w.generator, dataGroups...)
	for n := range keysPerGroup {
		w.do(request{"UNLINK", w.keyOf(group, n)})
		w.build(group, w.keyOf(group, n), w.largeShape())
	}
	specs := slices.DeleteFunc(slices.Clone(dataCommands()), func(s *command.Spec) bool { return s.Group != group })
	generic := slices.DeleteFunc(slices.Clone(dataCommands()), func(s *command.Spec) bool { return s.Group != command.GroupGeneric })
	for range 20 {
		w.do(w.generate(pick(w.generator, specs...), shape{}))
	}
	for range 10 {
		r := w.generate(pick(w.generator, generic...), shape{})
		if at := command.Named(r.name()).FirstKey; at > 0 {
			r[at] = w.keyOf(group, w.IntN(keysPerGroup))
		}
		w.do(r)
	}
}

func (w *worker) send(spec *command.Spec, s shape) {
	if r := w.generate(spec, s); changesConnection(spec) {
		w.doAndReset(r)
	} else {
		w.do(r)
	}
}

func (w *worker) anyCommands() {
	for range 30 {
		w.send(pick(w.generator, generated()...), w.anyShape())
	}
}

func (w *worker) largeRequests() {
	for range 8 {
		w.send(pick(w.generator, dataCommands()...), w.largeShape())
	}
}

var neverBlocking = sync.OnceValue(func() []*command.Spec {
	return slices.DeleteFunc(slices.Clone(dataCommands()), func(s *command.Spec) bool { return s.Is(command.Blocking) })
})

// smallRequest is on keys that never grow large.
func (w *worker) smallRequest(int) request {
	w.prefix = "small:"
	defer func() { w.prefix = "" }()
	return w.generate(pick(w.generator, neverBlocking()...), shape{})
}

func (w *worker) pipeline() { w.repeat(w.between(500, 20_000), w.smallRequest) }

// crowd has many clients send the same pipeline at once, each of a size that needs no care alone.
func (w *worker) crowd() {
	clients, key := w.between(20, 120), fmt.Sprint("crowd:", w.Uint32())
	next := pick(w.generator, w.smallRequest, func(int) request { return request{"GET", key} }, func(int) request {
		r := request{"MGET"}
		for range w.between(1, 300) {
			r = append(r, fmt.Sprint("row:", 1+w.IntN(smallRows)))
		}
		return r
	})
	w.do(request{"SET", key, w.text(w.between(10, 10_000)), "EX", "10"})
	var requests []request
	for size, most := 0, w.between(1<<10, 100<<10); size < most; size += requests[len(requests)-1].size() {
		requests = append(requests, next(0))
	}
	if w.oneIn(4) {
		requests = slices.Concat([]request{{"MULTI"}}, requests, []request{{"EXEC"}})
	}
	var members []worker
	for range clients {
		if c := w.join(); c != nil {
			members = append(members, worker{process: w.process, tally: w.tally, scripts: w.scripts, client: c})
		}
	}
	var sending sync.WaitGroup
	for i := range members {
		sending.Go(func() { members[i].do(requests...) })
	}
	sending.Wait()
	for i := range members {
		w.failure = cmp.Or(w.failure, members[i].failure)
	}
	w.history = append(w.history, fmt.Sprint(len(members), " clients: ", describe(requests)))
}

// reads stores a value, and returns requests whose replies come to as much as twice the limit.
func (w *worker) reads() []request {
	key, size := fmt.Sprint("read:", w.Uint32()), w.between(4<<10, w.maxBytes-4<<10)
	w.do(request{"SET", key, w.text(size), "EX", "10"})
	count := max(1, min(w.between(w.limit/16, 2*w.limit)/size, 5000))
	if w.oneIn(3) {
		return []request{append(request{"MGET"}, slices.Repeat([]string{key}, count)...)}
	}
	return slices.Repeat([]request{pick(w.generator, request{"GET", key}, request{"GETRANGE", key, "1", "-1"})}, count)
}

func (w *worker) largeReplies() { w.do(w.reads()...) }

func (w *worker) transaction() {
	requests, size := []request{{"WATCH", w.keyOf(command.GroupString, 0)}, {"MULTI"}}, 0
	add := func(r request) {
		if size += r.size(); size < w.maxBytes {
			requests = append(requests, r)
		}
	}
	switch w.IntN(3) {
	case 0:
		requests = append(requests, w.reads()...)
	case 1:
		for range w.between(100, 20_000) {
			add(w.smallRequest(0))
		}
	default:
		for range 10 {
			add(w.generate(pick(w.generator, dataCommands()...), w.anyShape()))
		}
	}
	w.do(append(requests, request{"EXEC"})...)
}

// Each of these scripts takes about ARGV[1] bytes.
var hungryScripts = []string{
	"return string.rep('v', ARGV[1])",
	"local t = {} for i = 1, ARGV[1] / 1000 do t[i] = string.rep('v', 1000) .. i end return t",
	"local t = {} for i = 1, ARGV[1] / 1000 do t['k' .. i] = {i} end return #cjson.encode(t)",
	"local s = 'v' while #s < ARGV[1] / 2 do s = s .. s end return #cmsgpack.pack(s)",
	"local v = string.rep('v', 10000) for i = 1, ARGV[1] / 10000 do redis.call('RPUSH', KEYS[1], v) end return redis.call('LRANGE', KEYS[1], 0, -1)",
}

func (w *worker) script() {
	w.do(request{"EVAL", pick(w.generator, hungryScripts...), "1", "script", strconv.Itoa(w.between(w.limit/64, w.limit/2))}, request{"UNLINK", "script"})
	for range 5 {
		w.do(append(request{"EVAL", "return redis.call(unpack(ARGV))", "0"}, w.generate(pick(w.generator, dataCommands()...), shape{})...))
	}
}

// listen has a new client send a request and read all that comes, up to a text.
func (w *worker) listen(opening request, end string) (await func() error) {
	c, done, refused := w.join(), make(chan error, 1), false
	if c == nil {
		return func() error { return nil }
	}
	w.exchange(c, []request{opening}, func(r reply) bool {
		w.tally.add(opening, r)
		refused = r.isError()
		return false
	})
	if w.failure != nil || refused {
		return func() error { return nil }
	}
	go func() {
		r, err := c.read()
		for err == nil && r.last != end {
			r, err = c.read()
		}
		if err != nil {
			err = fmt.Errorf("%w\n%s", err, w.logOf(c.LocalAddr().String()))
		}
		done <- err
	}()
	return func() error { return <-done }
}

// messages publishes less than client-output-buffer-limit allows a subscriber, who may therefore not be closed.
func (w *worker) messages() {
	const end = "the end"
	channel, subscribers := fmt.Sprint("news:", w.Uint32()), w.between(1, 100)
	var awaits []func() error
	for range subscribers {
		awaits = append(awaits, w.listen(request{pick(w.generator, "SUBSCRIBE", "PSUBSCRIBE"), channel}, end))
	}
	for range w.IntN(4) {
		w.stall(request{"SUBSCRIBE", channel})
	}
	total := min(w.maxBytes/2, 6*megabyte, 2*w.limit/subscribers)
	size := w.between(200, total)
	w.repeat(min(total/size, 20_000/subscribers), func(int) request { return request{"PUBLISH", channel, w.text(size)} })
	for w.do(request{"PUBLISH", channel, end}).isError() {
		time.Sleep(10 * time.Millisecond)
	}
	for i := 0; i < len(awaits) && w.failure == nil; i++ {
		w.fail(w.client, fmt.Sprintf("%d subscribers' wait for messages of %d bytes", subscribers, size), awaits[i]())
	}
}

// monitor sees the whole round. As on Redis, it may fall behind by more than client-output-buffer-limit, however fast it reads.
func (w *worker) monitor() {
	c := w.join()
	if c == nil {
		return
	}
	w.exchange(c, []request{{"MONITOR"}}, func(reply) bool { return false })
	if w.failure == nil {
		w.monitors = append(w.monitors, c.LocalAddr().String())
		go func() {
			for err := error(nil); err == nil; {
				_, err = c.read()
			}
		}()
	}
	w.stall(request{"MONITOR"})
	w.largeRequests()
}

// stall has a new client send requests and read nothing.
func (w *worker) stall(requests ...request) {
	if c := w.connect(); c != nil {
		go func() { _ = c.send(requests...) }() // it may be closed, and is when the round ends
	}
}

func (w *worker) stalled() {
	reads := w.reads()
	for range 1 + w.IntN(4) {
		w.stall(reads...)
	}
	if c := w.connect(); c != nil { // half a request
		size := w.between(64<<10, w.maxBytes)
		half := w.text(size / 2)
		go fmt.Fprintf(c, "*3\r\n$3\r\nSET\r\n$1\r\nk\r\n$%d\r\n%s", size, half)
	}
	w.stall(request{"HELLO", "3"}, request{"CLIENT", "TRACKING", "ON", "BCAST"})
	w.pipeline()
	if w.oneIn(4) {
		time.Sleep(1200 * time.Millisecond) // past the second for which a reader is spared
	}
}

// loads changes rows of one size, and reads them through the policies.
func (w *worker) loads() {
	rows := pick(w.generator, [2]int{1, smallRows}, [2]int{smallRows + 1, mediumRows}, [2]int{mediumRows + 1, hugeRows})
	if _, err := w.db.DB.Exec("UPDATE item SET version = version + 1 WHERE id BETWEEN ? AND ?", rows[0]+w.IntN(rows[1]-rows[0]), rows[1]); err != nil {
		w.failure = err
	}
	w.do(request{"CACHE.SYNC", "10000"})
	count, id := 1+w.IntN(rows[1]-rows[0]), func(i int) string { return strconv.Itoa(rows[1] - i) }
	switch w.IntN(4) {
	case 0:
		w.repeat(count, func(i int) request { return request{"GET", "row:" + id(i)} })
	case 1:
		w.repeat(count, func(i int) request { return request{"HGETALL", "fields:" + id(i)} })
	case 2:
		w.repeat(1+count/100, func(i int) request { return request{"GET", fmt.Sprint("page:", rows[1]/100-i)} })
	default:
		r := request{"MGET"}
		for i := range count {
			r = append(r, "row:"+id(i))
		}
		w.do(r)
	}
}

// coldReads has many clients read small rows that are not cached, in pipelines or with MGET.
func (w *worker) coldReads() {
	if _, err := w.db.DB.Exec("UPDATE item SET version = version + 1 WHERE id <= ?", smallRows); err != nil {
		w.failure = err
	}
	w.do(request{"CACHE.SYNC", "10000"})
	keys, pipelined := w.between(100, 1000), w.oneIn(2)
	for range w.between(10, 60) {
		requests, first := []request{{"MGET"}}, w.IntN(4*smallRows) // most have no row, and wait all the same
		for i := range keys {
			requests[0] = append(requests[0], fmt.Sprint("row:", coldID(first+i)))
		}
		if pipelined {
			for _, key := range requests[0][1:] {
				requests = append(requests, request{"GET", key})
			}
			requests = requests[1:]
		}
		w.stall(requests...) // the replies fit in the socket
	}
	w.repeat(keys, func(i int) request { return request{"GET", fmt.Sprint("row:", 1+i)} })
}

// coldID passes over the large rows.
func coldID(n int) int {
	if n > smallRows {
		return n + hugeRows
	}
	return n
}

func (w *worker) save() {
	w.do(request{pick(w.generator, "SAVE", "BGSAVE", "BGREWRITEAOF")})
	w.pipeline()
}
