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
		logged := len(s.log)
		if s.compareKeys(sortedTexts(replies[1].children, 1)); s.differs {
			s.log = slices.Delete(s.log, logged, len(s.log)-1) // only the key that differs is worth showing
		} else {
			s.log = s.log[:logged]
		}
	}
}

// compareKeys takes three pipelines, each made from the replies to the one before.
func (s *session) compareKeys(keys []string) {
	var batch []request
	for _, key := range keys {
		batch = append(batch, newRequest("TYPE", key), newRequest("PEXPIRETIME", key))
	}
	var kinds []string
	for pair := range slices.Chunk(s.exchange(batch...), 2) {
		kinds = append(kinds, pair[0].text)
	}
	batch = nil
	for i, kind := range kinds {
		batch = append(batch, newRequest(slices.Insert(slices.Clone(wholeValue[kind]), 1, keys[i])...))
	}
	values := s.exchange(batch...)
	batch = nil
	for i, value := range values {
		switch {
		case kinds[i] == "hash" && fieldsCanExpire() && !s.judge.reference.before("7.4"):
			fields := sortedTexts(value.children, 2)
			batch = append(batch, newRequest(append([]string{"HPEXPIRETIME", keys[i], "FIELDS", strconv.Itoa(len(fields))}, fields...)...))
		case kinds[i] == "stream" && s.judge.reference.judgesErrors():
			batch = append(batch, newRequest("XINFO", "GROUPS", keys[i]))
		}
	}
	s.exchange(batch...)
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
