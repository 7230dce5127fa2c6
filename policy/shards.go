package policy

import (
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/tiercel-cache/tiercel/policy/shard"
)

// Shards holds one policy's shards, as its tables were listed at one time. It does not change.
type Shards struct {
	Of *Sharding
	// TooMany, if it is set, says why some tables have no shard.
	TooMany error

	policies  []*Policy
	byRoute   map[string]*Policy
	conflicts map[string]string
}

// Policies returns one for each shard. The caller must not change the slice.
func (s *Shards) Policies() []*Policy { return s.policies }

// Conflicts describes the tables that compete for the same keys.
func (s *Shards) Conflicts() []string { return slices.Sorted(maps.Values(s.conflicts)) }

// Gaps describes the tables that seem to be missing.
func (s *Shards) Gaps() []string {
	places := make([]shard.Place, len(s.policies))
	for i, p := range s.policies {
		places[i] = p.Shard.Place
	}
	return s.Of.layout.Gaps(places)
}

// Use makes these the shards that Set.Match returns.
func (s *Shards) Use() { s.Of.found.Store(s) }

// IsInUse reports whether the shards in use are the same as these.
func (s *Shards) IsInUse() bool {
	used := s.Of.found.Load()
	return used != nil && slices.Equal(used.policies, s.policies) && maps.Equal(used.conflicts, s.conflicts) && (used.TooMany == nil) == (s.TooMany == nil)
}

// IsSharded reports whether any policy is.
func (s *Set) IsSharded() bool {
	return slices.ContainsFunc(s.policies, func(p *Policy) bool { return p.Sharding != nil })
}

// InheritShards takes over the shards of the policies that another set has too. It must come before any use of s.
func (s *Set) InheritShards(from *Set) {
	for _, p := range s.policies {
		for _, old := range from.policies {
			if p.Sharding != nil && reflect.DeepEqual(p.Config, old.Config) {
				p.Sharding = old.Sharding
			}
		}
	}
}

// FindShards looks up the tables of each sharded policy. A shard that is in use stays the same Policy.
// memory is what the process may use, of which the shards take at most half.
func (s *Set) FindShards(list shard.Lister, memory int64) (all []*Shards, err error) {
	var places [][]Shard
	for _, p := range s.policies {
		if p.Sharding == nil {
			continue
		}
		found, own, err := p.Sharding.find(list)
		if err != nil {
			return nil, fmt.Errorf("policy %q: listing its tables: %w", p.Name(), err)
		}
		all, places = append(all, found), append(places, own)
	}
	limitShards(all, places, int(min(memory/2/shardBytes, shard.Max)))
	s.assignIDs(places)
	for i, found := range all {
		used := found.Of.found.Load()
		for _, place := range places[i] {
			var p *Policy
			if used != nil {
				p = used.byRoute[place.Route()]
			}
			if p == nil || !reflect.DeepEqual(*p.Shard, place) {
				if p, err = found.Of.compile(place); err != nil {
					found.conflicts[place.Route()] = err.Error()
					continue
				}
			}
			found.policies, found.byRoute[place.Route()] = append(found.policies, p), p
		}
	}
	return all, nil
}

func (s *Sharding) find(list shard.Lister) (found *Shards, own []Shard, err error) {
	places, conflicts, err := s.layout.Find(list)
	found = &Shards{Of: s, byRoute: map[string]*Policy{}, conflicts: map[string]string{}}
	maps.Copy(found.conflicts, conflicts)
	if _, tooMany := errors.AsType[*shard.TooManyError](err); tooMany {
		found.TooMany, err = err, nil
		if used := s.found.Load(); used != nil {
			for _, p := range used.policies {
				places = append(places, p.Shard.Place)
			}
		}
	}
	for _, place := range places {
		if s.isReachable(&place) {
			own = append(own, Shard{Of: s, Place: place})
		}
	}
	return found, own, err
}

// shardBytes is roughly what a shard's plan, watches and goroutines take.
const shardBytes = 48 << 10

// limitShards leaves the shards that are in use, and new ones as far as there is room.
func limitShards(all []*Shards, places [][]Shard, most int) {
	isNew := func(s Shard) bool { return s.Of.found.Load().find([]byte(s.Route())) == nil }
	room := most
	for _, s := range slices.Concat(places...) {
		if !isNew(s) {
			room--
		}
	}
	for i, own := range places {
		places[i] = slices.DeleteFunc(own, func(s Shard) bool {
			if !isNew(s) {
				return false
			}
			room--
			return room < 0
		})
		if len(places[i]) < len(own) {
			all[i].TooMany = fmt.Errorf("more tables match than the %d shards that there is room for; each 100 kB of max_memory allows one, up to %d", most, shard.Max)
		}
	}
}

// assignIDs hashes each shard's tables, so that all sidecars agree. Among thousands two hashes may be equal,
// and would share cached rows. Both are then replaced, so that an ID never passes from one shard to another.
func (s *Set) assignIDs(shards [][]Shard) {
	users := map[uint32]int{}
	for _, p := range s.policies {
		users[p.Fingerprint()]++
	}
	var pending []*Shard
	for _, own := range shards {
		for i := range own {
			pending = append(pending, &own[i])
		}
	}
	for attempt := 0; len(pending) > 0; attempt++ {
		for _, p := range pending {
			p.ID = p.hash(attempt)
			users[p.ID]++
		}
		pending = slices.DeleteFunc(pending, func(p *Shard) bool { return users[p.ID] == 1 && p.ID != 0 })
	}
}

func (s *Shard) hash(attempt int) uint32 {
	return uint32(xxhash.Sum64(fmt.Appendf(nil, "%d %d %q %q", attempt, s.Of.fingerprint, s.Values, s.Tables)))
}

// Sharded is a sharded policy and some of its shards, in a form that another process can compile.
type Sharded struct {
	Config Config
	Shards []Shard
}

// Describe returns what Compile and CompileShards need to make some policies again.
func Describe(policies []*Policy) (plain []Config, sharded []Sharded) {
	at := map[uint32]int{}
	for _, p := range policies {
		if p.Shard == nil {
			plain = append(plain, p.Config)
			continue
		}
		of := p.Shard.Of
		i, listed := at[of.fingerprint]
		if !listed {
			i, at[of.fingerprint], sharded = len(sharded), len(sharded), append(sharded, Sharded{Config: of.config})
		}
		sharded[i].Shards = append(sharded[i].Shards, *p.Shard)
	}
	return plain, sharded
}

// CompileShards returns the policies of some shards.
func CompileShards(sharded []Sharded) (policies []*Policy, _ error) {
	for _, described := range sharded {
		written, err := compileWritten(described.Config)
		if err != nil {
			return nil, err
		} else if written.Sharding == nil {
			return nil, fmt.Errorf("policy %q is not sharded", written.Name())
		}
		for _, place := range described.Shards {
			p, err := written.Sharding.compile(place)
			if err != nil {
				return nil, err
			}
			policies = append(policies, p)
		}
	}
	return policies, nil
}
