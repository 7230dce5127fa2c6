package nearcache

import (
	"github.com/tiercel-cache/tiercel/internal/cache"
	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/l1"
)

// MayVouchFor reports whether L1 may be asked about a key now.
func (s *Session) MayVouchFor(dep *cache.KeyDependency) bool {
	return !dep.BypassCache && !dep.ServeStale && s.hasL1() && !s.IsBeingWritten(dep.Key)
}

func (s *Session) recordLookup(dep *cache.KeyDependency) l1.Lookup {
	return s.cache.l1.NewLookup(l1.Scope{DB: uint8(dep.DB), Command: command.MaxID, Policy: uint32(dep.Policy)}, dep.Key)
}

// Vouch keeps the record of a copy that has been checked, for as long as a reply made from it would be kept.
func (s *Session) Vouch(dep *cache.KeyDependency, record []byte, version cache.Version) {
	if s.MayVouchFor(dep) && s.cache.versions.Current(version, s.now) {
		l := s.recordLookup(dep)
		s.cache.l1.Fill(&l, record, version)
	}
}

// Vouched returns what Vouch has kept, or nil. It needs MayVouchFor.
func (s *Session) Vouched(dep *cache.KeyDependency) (record []byte, version cache.Version) {
	l := s.recordLookup(dep)
	s.cache.l1.Find(&l, s.cache.versions, s.now, true)
	return l.Found()
}
