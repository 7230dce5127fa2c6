package policy

import "bytes"

// maxTries bounds the search for the ways to split one key.
const maxTries = 1024

// Splits goes through the ways in which a key fits a pattern. There are several if a value may hold the
// literal that follows it: perm:<role>:<action> makes perm:org:admin:read of two different rows.
type Splits struct {
	pattern *Pattern
	columns []Spelling
	rest    []byte // of the key, after the prefix
	ifWider bool
	ends    [MaxPlaceholders]int // where the search for each value's end goes on: one past its present end
	at      int                  // the placeholder to move next, or -1 at the end
	tries   int
}

// Splits returns the ways that give each placeholder a value of its column, shortest first. A nil column takes any text.
func (p *Pattern) Splits(key []byte, columns []Spelling) Splits {
	rest, ok := bytes.CutPrefix(key, p.literals[0])
	if !ok {
		return Splits{at: -1}
	}
	return Splits{pattern: p, columns: columns, rest: rest}
}

// Next moves to the next way, and reports whether there is one.
func (s *Splits) Next() bool {
	if s.at == 0 && len(s.pattern.names) == 0 {
		s.at = -1
		return len(s.rest) == 0 || s.pattern.wildcard
	}
	for s.at >= 0 && !s.GaveUp() {
		i, literal := s.at, s.pattern.literals[s.at+1]
		isLast, start, end := i == len(s.pattern.names)-1, s.start(i), -1
		if isLast && !s.pattern.wildcard {
			if bytes.HasSuffix(s.rest, literal) {
				end = len(s.rest) - len(literal)
			}
		} else if found := bytes.Index(s.rest[s.ends[i]:], literal); found >= 0 {
			end = s.ends[i] + found
		}
		column := s.columns[i]
		if end < s.ends[i] || s.ends[i] > start && column != nil && !column.MayContain(s.rest[s.ends[i]-1]) {
			s.at--
			continue
		}
		s.ends[i] = end + 1
		s.tries++
		switch value := s.rest[start:end]; {
		case column != nil && !column.Accepts(value) && (!s.ifWider || !column.WouldAcceptIfWider(value)):
		case isLast:
			return true
		default:
			s.at++
			s.ends[s.at] = s.start(s.at)
		}
	}
	return false
}

// GaveUp reports whether the key has so many separators that not every way was tried.
func (s *Splits) GaveUp() bool { return s.tries > maxTries }

// Values appends the placeholders' text. The results alias the key.
func (s *Splits) Values(values [][]byte) [][]byte {
	for i := range s.pattern.names {
		values = append(values, s.rest[s.start(i):s.ends[i]-1])
	}
	return values
}

func (s *Splits) start(i int) int {
	if i == 0 {
		return 0
	}
	return s.ends[i-1] - 1 + len(s.pattern.literals[i])
}
