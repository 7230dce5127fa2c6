package cache

import (
	"fmt"
	"strings"
)

// A KeySample counts keys, and keeps a few of their names for a message.
type KeySample struct {
	Count int
	names []string
}

// Add counts a key.
func (s *KeySample) Add(key []byte) {
	const mostNames = 3
	s.Count++
	if len(s.names) < mostNames {
		s.names = append(s.names, fmt.Sprintf("%.100q", key))
	}
}

// Names lists the names that were kept, quoted.
func (s *KeySample) Names() string { return strings.Join(s.names, ", ") }
