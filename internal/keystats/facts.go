package keystats

import (
	"context"
	"strconv"
	"time"
)

// Facts is what the store says of a key.
type Facts struct {
	Key
	Type  string // as TYPE gives it
	Bytes int64  // as MEMORY USAGE gives it
	// Length counts a string's bytes or a collection's items.
	Length int64
	TTL    time.Duration // 0 for none
}

// Describe looks at one key, without loading or using it. It returns nil if the store has none.
func (t *Tracker) Describe(ctx context.Context, key Key) (*Facts, error) {
	o := observe(t.survey.store)
	defer o.Close()
	if err := o.use(ctx, key.DB); err != nil {
		return nil, err
	}
	facts, err := o.sizes(ctx, key.DB, []string{key.Name})
	if err != nil || len(facts) == 0 {
		return nil, err
	}
	return &facts[0], o.describe(ctx, facts)
}

// sizes leaves out the keys that do not exist.
func (o *observer) sizes(ctx context.Context, db int, names []string) (facts []Facts, err error) {
	questions := make([][]string, len(names))
	for i, name := range names {
		questions[i] = []string{"MEMORY", "USAGE", name}
	}
	answers, err := o.ask(ctx, questions)
	for i, answer := range answers {
		if answer != "" {
			facts = append(facts, Facts{Key: Key{db, names[i]}, Bytes: number(answer)})
		}
	}
	return facts, err
}

var lengthCommands = map[string]string{"string": "STRLEN", "list": "LLEN", "set": "SCARD", "zset": "ZCARD", "hash": "HLEN", "stream": "XLEN"}

// describe fills in all but the size.
func (o *observer) describe(ctx context.Context, facts []Facts) error {
	var questions [][]string
	for _, f := range facts {
		questions = append(questions, []string{"TYPE", f.Name}, []string{"PTTL", f.Name})
	}
	answers, err := o.ask(ctx, questions)
	if err != nil {
		return err
	}
	var lengths []*int64
	questions = questions[:0]
	for i := range facts {
		f := &facts[i]
		f.Type, f.TTL = answers[2*i], time.Duration(max(0, min(number(answers[2*i+1]), longestTTL)))*time.Millisecond
		if ask := lengthCommands[f.Type]; ask != "" {
			questions, lengths = append(questions, []string{ask, f.Name}), append(lengths, &f.Length)
		}
	}
	answers, err = o.ask(ctx, questions)
	for i, answer := range answers {
		*lengths[i] = number(answer)
	}
	return err
}

// longestTTL is the most milliseconds that a Duration holds.
const longestTTL = (1<<63 - 1) / int64(time.Millisecond)

// number takes no answer for 0.
func number(answer string) int64 {
	n, _ := strconv.ParseInt(answer, 10, 64)
	return n
}
