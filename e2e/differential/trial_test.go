package differential

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// trial is two servers that should behave alike. It empties both before each replay.
type trial struct {
	reference, subject string // addresses
	version            version
	protocol           int
	cluster            bool // the subject has one database, and nothing atomic across slots
}

// exchange is a request and both servers' replies.
type exchange struct {
	request
	want, got reply
	batch     int
}

// session is one replay, which ends at the first mismatch.
type session struct {
	reference, subject *client
	judge              judge
	batches            int
	log                []exchange
	differs            bool // in the last exchange of log
}

// replay runs the steps on empty servers and then compares the keyspaces.
func (t trial) replay(steps []step) *session {
	s := &session{reference: dial(t.reference), subject: dial(t.subject), judge: judge{reference: t.version}}
	defer s.reference.close()
	defer s.subject.close()
	s.exchange(request{args: []string{"HELLO", strconv.Itoa(t.protocol)}, compare: sameKind}, newRequest("FLUSHALL"))
	if t.cluster {
		steps = forCluster(steps)
	}
	var batch []request
	for i, step := range steps {
		for _, r := range step.requests {
			if r.isPause() {
				s.exchange(batch...)
				s.pause(r)
				batch = nil
				continue
			}
			batch = append(batch, r)
			if _, scans := cursors[r.spec()]; scans {
				s.exchange(batch...)
				batch = nil
			}
		}
		if !step.pipelined || i == len(steps)-1 {
			s.exchange(batch...)
			batch = nil
		}
	}
	if t.cluster {
		s.compareKeyspaces(1)
	} else {
		s.compareKeyspaces(databases)
	}
	return s
}

func newRequest(args ...string) request { return request{args: args} }

func (s *session) pause(r request) {
	if !s.differs {
		time.Sleep(pauseLength)
		s.log = append(s.log, exchange{request: r})
	}
}

// exchange sends one pipeline, in which only the last request may be a scan, and
// returns the reference's replies. After a mismatch it returns none.
func (s *session) exchange(batch ...request) []reply {
	if s.differs || len(batch) == 0 {
		return nil
	}
	s.batches++
	pipeline := encode(batch)
	s.reference.write(pipeline)
	s.subject.write(pipeline)
	replies := make([]reply, 0, len(batch))
	for _, r := range batch {
		want, got := s.reference.receive(), s.subject.receive()
		if _, scans := cursors[r.spec()]; scans {
			want, got = s.reference.finishScan(r, want), s.subject.finishScan(r, got)
		}
		s.log = append(s.log, exchange{r, want, got, s.batches})
		if s.reference.failure != nil || !s.judge.agrees(r, want, got) {
			s.differs = true
			return nil
		}
		replies = append(replies, want)
	}
	return replies
}

const shrinkTime = 10 * time.Second

// shrink drops as many steps as it can while the servers still differ, and returns the last failure.
func (t trial) shrink(steps []step, failure *session) *session {
	deadline := time.Now().Add(shrinkTime)
	for size := len(steps); size > 0; size /= 2 {
		for end := len(steps); end > 0 && time.Now().Before(deadline); end -= size {
			fewer := slices.Delete(slices.Clone(steps), max(end-size, 0), end)
			if s := t.replay(fewer); s.differs {
				steps, failure = fewer, s
			}
		}
	}
	return failure
}

var plainArg = regexp.MustCompile(`^[!#-&(-~]+$`)

// transcript prints the requests as redis-cli would take them, each with the reference's reply.
func (s *session) transcript() string {
	var out strings.Builder
	for i, e := range s.log {
		prompt := ">"
		if i > 0 && e.batch == s.log[i-1].batch {
			prompt = "+"
		}
		words := slices.Clone(e.args)
		for i, word := range words {
			if !plainArg.MatchString(word) {
				words[i] = strconv.Quote(word)
			}
		}
		line := strings.Join(words, " ")
		if i < len(s.log)-1 {
			fmt.Fprintf(&out, "%s %-50s  %.40q\n", prompt, abridge(line), e.want.raw)
		} else {
			fmt.Fprintf(&out, "%s %s\n  want %s\n  got  %s\n", prompt, abridge(line),
				abridge(strconv.Quote(e.want.raw)), abridge(strconv.Quote(e.got.raw)))
		}
	}
	return out.String() + `("+" is pipelined behind the line above)`
}

func abridge(text string) string {
	const most = 1000
	if len(text) <= most {
		return text
	}
	return fmt.Sprintf("%s ...%d bytes... %s", text[:most/2], len(text)-most, text[len(text)-most/2:])
}
