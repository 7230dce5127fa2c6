package upstream

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/tiercel-cache/tiercel/upstream/client"
)

// Try runs requests on each primary, on a connection that it then closes. For each it returns the first refusal, or nil.
func (s *Store) Try(requests [][]string) []error { return s.probe(requests, false) }

// TryQueued is Try for requests that must not run. They are queued in a transaction that never ends,
// for which the server checks the same rights.
func (s *Store) TryQueued(requests [][]string) []error { return s.probe(requests, true) }

func (s *Store) probe(requests [][]string, queued bool) []error {
	refusals := make([]error, len(requests))
	for _, sh := range s.Topology.Map().Shards {
		cn := sh.Primary.Open(client.Mode{}, client.Stateful, nil)
		var failure error
		if queued {
			failure = try(cn, client.Words{"MULTI"})
		}
		for i, request := range requests {
			refusals[i] = cmp.Or(refusals[i], failure)
			if refusals[i] == nil {
				refusals[i] = try(cn, request)
			}
		}
		cn.Close()
	}
	return refusals
}

func try(cn *client.Conn, request client.Words) error {
	reply, err := cn.Call(request...)
	// In a Cluster, a redirect shows that the command was allowed.
	if err != nil && !slices.ContainsFunc([]string{"-MOVED ", "-ASK ", "-TRYAGAIN "}, reply.HasPrefix) {
		return fmt.Errorf("%s: %w", cn.Node.Addr, err)
	}
	return nil
}
