package pipelining

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tiercel-cache/tiercel/e2e/resptest"
)

var (
	firstSeed = flag.Uint64("seed", 1, "the first seed")
	seeds     = flag.Uint64("seeds", 6, "how many seeds to run")
)

const requestsPerSeed = 400

// A delivery sends requests and returns their replies.
type delivery func(c *resptest.Client, requests []request, random *rand.Rand) []string

func oneAtATime(c *resptest.Client, requests []request, _ *rand.Rand) (replies []string) {
	for _, r := range requests {
		c.SendRaw(string(r.wire))
		replies = append(replies, c.Next())
	}
	return replies
}

func pipelined(c *resptest.Client, requests []request, _ *rand.Rand) []string {
	c.SendRaw(join(requests))
	return read(c, len(requests))
}

func cutAtRandom(c *resptest.Client, requests []request, random *rand.Rand) []string {
	for rest := join(requests); rest != ""; {
		n := min(len(rest), 1+random.IntN(2<<random.IntN(11)))
		c.SendRaw(rest[:n])
		rest = rest[n:]
		time.Sleep(50 * time.Microsecond) // or the pieces would mostly be read together
	}
	return read(c, len(requests))
}

func join(requests []request) string {
	var all strings.Builder
	for _, r := range requests {
		all.Write(r.wire)
	}
	return all.String()
}

func read(c *resptest.Client, n int) (replies []string) {
	for range n {
		replies = append(replies, c.Next())
	}
	return replies
}

func TestRequestsMeanTheSameHoweverTheyArrive(t *testing.T) {
	eachMode(t, func(t *testing.T, addr string) {
		for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
			random := rand.New(rand.NewPCG(seed, 0))
			requests := generate(random, requestsPerSeed)
			wantReplies, wantData := run(t, addr, requests, oneAtATime, random)
			for name, deliver := range map[string]delivery{"pipelined": pipelined, "cut at random": cutAtRandom} {
				replies, data := run(t, addr, requests, deliver, rand.New(rand.NewPCG(seed, 1)))
				for i := range requests {
					if replies[i] != wantReplies[i] {
						t.Fatalf("-seed %d, %s:\n%s\nbut alone it gave %.200s", seed, name, transcript(requests[:i+1], replies), wantReplies[i])
					}
				}
				if differences := wantData.Differences(data); differences != "" {
					t.Fatalf("-seed %d, %s: the data differs:\n%s", seed, name, differences)
				}
			}
		}
	})
}

func transcript(requests []request, replies []string) string {
	const shown = 25
	var lines []string
	for i := max(0, len(requests)-shown); i < len(requests); i++ {
		lines = append(lines, fmt.Sprintf("%4d %.60q => %.200s", i, requests[i].args, replies[i]))
	}
	return strings.Join(lines, "\n")
}

var clientID = regexp.MustCompile(`"id" \d+ "mode"`)

// run returns the replies and the data that the requests leave, which it then deletes.
func run(t *testing.T, addr string, requests []request, deliver delivery, random *rand.Rand) ([]string, resptest.Keyspace) {
	c := dial(t, addr)
	defer c.Close()
	replies := deliver(c, requests, random)
	for i := range replies {
		replies[i] = clientID.ReplaceAllString(replies[i], `"mode"`)
	}
	c.Play(`
		RESET       => RESET
		AUTH secret => OK`)
	data := resptest.Keyspace{}
	for db := range 2 {
		c.Play(fmt.Sprintf("SELECT %d => OK", db))
		for _, key := range keysOf(c) {
			c.Send("TYPE "+key, "GET "+key, "HGETALL "+key, "LRANGE "+key+" 0 -1", "ZRANGE "+key+" 0 -1", "TTL "+key)
			data[fmt.Sprint(db, " ", key)] = fmt.Sprint(read(c, 5), " persistent: ", c.Next() == "-1")
			c.Do("DEL " + key)
		}
	}
	return replies, data
}

var quoted = regexp.MustCompile(`"(?:[^"\\]|\\.)*"`)

// keysOf lists, quoted, every key that a request can name and any other that is there.
func keysOf(c *resptest.Client) []string {
	keys := quoted.FindAllString(c.Do("KEYS *"), -1)
	for _, pattern := range keyPatterns {
		for id := range idsPerPattern {
			keys = append(keys, `"`+fmt.Sprintf(pattern, id+1)+`"`)
		}
	}
	keys = slices.DeleteFunc(keys, func(key string) bool { return strings.HasPrefix(key, `"tiercel:`) })
	slices.Sort(keys)
	return slices.Compact(keys)
}
