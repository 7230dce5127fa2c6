package engine

import (
	"errors"
	"strconv"
	"strings"

	"github.com/tiercel-cache/tiercel/engine/pubsub"
	"github.com/tiercel-cache/tiercel/internal/setting"
	"github.com/tiercel-cache/tiercel/internal/unsafex"
)

// An eventClass groups events as the notify-keyspace-events setting does.
type eventClass uint32

// In the order of classLetters.
const (
	classGeneric eventClass = 1 << iota
	classString
	classList
	classSet
	classHash
	classSortedSet
	classExpired
	classEvicted
	classStream
	classModule
	classNew
	toKeyspace
	toKeyevent
	classMiss

	classAll = classNew - 1 // what "A" stands for
)

const classLetters = "g$lshzxetdnKEm"

func (e *Engine) notificationSettings() []setting.Setting {
	return []setting.Setting{{
		Name: "notify-keyspace-events",
		Get:  func() string { return e.notified.String() },
		Parse: func(letters string) (apply func(), err error) {
			classes, err := parseEventClasses(letters)
			return func() { e.notified = classes }, err
		},
	}}
}

func (classes eventClass) String() string {
	var letters []byte
	if classes&classAll == classAll {
		letters, classes = append(letters, 'A'), classes&^classAll
	}
	for i := range len(classLetters) {
		if classes&(1<<i) != 0 {
			letters = append(letters, classLetters[i])
		}
	}
	return string(letters)
}

func parseEventClasses(letters string) (classes eventClass, err error) {
	for _, letter := range letters {
		switch i := strings.IndexRune(classLetters, letter); {
		case i >= 0:
			classes |= 1 << i
		case letter == 'A':
			classes |= classAll
		default:
			return 0, errors.New("Invalid event class character. Use 'Ag$lshzxeKEtmdn'.") //nolint:revive,staticcheck // Redis's wording
		}
	}
	return classes, nil
}

// notify publishes an event, if its class is asked for.
func (db *database) notify(key []byte, class eventClass, event string) {
	if db.engine.notified&class != 0 {
		db.publishEvent(key, event)
	}
}

func (db *database) publishEvent(key []byte, event string) {
	b, classes := &db.engine.broker, db.engine.notified
	if b.Count(pubsub.Channel)+b.Count(pubsub.Pattern) == 0 || db.number < 0 {
		return
	}
	var scratch [128]byte
	channel := func(prefix string, suffix []byte) []byte {
		return append(append(strconv.AppendInt(append(scratch[:0], prefix...), int64(db.number), 10), "__:"...), suffix...)
	}
	if classes&toKeyspace != 0 {
		b.Publish(pubsub.Channel, channel("__keyspace@", key), unsafex.Bytes(event))
	}
	if classes&toKeyevent != 0 {
		b.Publish(pubsub.Channel, channel("__keyevent@", unsafex.Bytes(event)), key)
	}
}
