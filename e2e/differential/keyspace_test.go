package differential

import (
	"slices"
	"strconv"
	"strings"
)

// databases is how many databases templates may use.
const databases = 3

// wholeValue gives, for each type, the request that reads all of a key, which goes second.
var wholeValue = map[string][]string{
	"string": {"GET"},
	"hash":   {"HGETALL"},
	"list":   {"LRANGE", "0", "-1"},
	"set":    {"SMEMBERS"},
	"zset":   {"ZRANGE", "0", "-1", "WITHSCORES"},
	"stream": {"XRANGE", "-", "+"},
}

// compareKeyspaces compares every key's name, type, deadline and value.
func (s *session) compareKeyspaces(databases int) {
	for db := range databases {
		replies := s.exchange(newRequest("SELECT", strconv.Itoa(db)), newRequest("KEYS", "*"))
		if s.differs {
			return
		}
		for _, key := range sortedTexts(replies[1].children, 1) {
			logged := len(s.log)
			if s.compareKey(key); !s.differs {
				s.log = s.log[:logged]
			}
		}
	}
}

func (s *session) compareKey(key string) {
	replies := s.exchange(newRequest("TYPE", key), newRequest("PEXPIRETIME", key))
	if s.differs {
		return
	}
	kind := replies[0].text
	replies = s.exchange(newRequest(slices.Insert(slices.Clone(wholeValue[kind]), 1, key)...))
	switch {
	case s.differs:
	case kind == "hash" && fieldsCanExpire() && !s.judge.reference.before("7.4"):
		fields := sortedTexts(replies[0].children, 2)
		s.exchange(newRequest(append([]string{"HPEXPIRETIME", key, "FIELDS", strconv.Itoa(len(fields))}, fields...)...))
	case kind == "stream" && s.judge.reference.judgesErrors():
		s.exchange(newRequest("XINFO", "GROUPS", key))
	}
}

// fieldsCanExpire reports whether any family gives the fields of hashes deadlines.
func fieldsCanExpire() bool {
	return slices.ContainsFunc(families, func(f family) bool { return strings.Contains(f.templates, "HEXPIRE") })
}

// sortedTexts returns the text of one reply in every stride.
func sortedTexts(replies []reply, stride int) []string {
	var texts []string
	for chunk := range slices.Chunk(replies, stride) {
		texts = append(texts, chunk[0].text)
	}
	slices.Sort(texts)
	return texts
}
