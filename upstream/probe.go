package upstream

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/tiercel-cache/tiercel/upstream/client"
)

// ProbeKey is among the sidecars' own keys, and holds nothing.
const ProbeKey = "tiercel:check"

// CopyRequests has a request for each command that keeping copies runs, itself or in a script.
var CopyRequests = [][]string{
	{"EVAL", "return 1", "0"}, {"TIME"}, {"SCAN", "0"},
	{"GET", ProbeKey}, {"GETEX", ProbeKey}, {"GETRANGE", ProbeKey, "0", "0"}, {"SET", ProbeKey, ""},
	{"DEL", ProbeKey}, {"UNLINK", ProbeKey}, {"EXISTS", ProbeKey}, {"TYPE", ProbeKey}, {"RENAME", ProbeKey, ProbeKey},
	{"PTTL", ProbeKey}, {"PEXPIRE", ProbeKey, "1"},
	{"HGET", ProbeKey, "f"}, {"HGETALL", ProbeKey}, {"HLEN", ProbeKey}, {"HEXISTS", ProbeKey, "f"},
	{"HSET", ProbeKey, "f", ""}, {"HSETNX", ProbeKey, "f", ""}, {"HINCRBY", ProbeKey, "f", "1"}, {"HDEL", ProbeKey, "f"},
}

// Try runs requests on each primary, on a connection that it then closes. For each it returns the first refusal, or nil.
func (s *Store) Try(requests [][]string) []error { return s.probe(requests, false) }

// TryQueued is Try for requests that must not run. They are queued in a transaction that never ends,
// for which the server checks the same rights.
func (s *Store) TryQueued(requests [][]string) []error { return s.probe(requests, true) }

func (s *Store) probe(requests [][]string, queued bool) []error {
	refusals := make([]error, len(requests))
	for _, sh := range s.topology.Load().Shards {
		cn := sh.Primary.Open(client.Mode{}, client.Stateful, nil)
		var failure error
		if queued {
			failure = try(cn, words{"MULTI"})
		}
		for i, request := range requests {
			if refusals[i] = cmp.Or(refusals[i], failure); refusals[i] == nil {
				refusals[i] = try(cn, request)
			}
		}
		cn.Close()
	}
	return refusals
}

func try(cn *client.Conn, request words) error {
	replies, err := cn.Do(request)
	// In a Cluster, a redirect shows that the command was allowed.
	if err == nil && !slices.ContainsFunc([]string{"-MOVED ", "-ASK ", "-TRYAGAIN "}, replies[0].HasPrefix) {
		err = replies[0].Err()
	}
	if err != nil {
		return fmt.Errorf("%s: %w", cn.Node.Addr, err)
	}
	return nil
}
