package engine

import (
	"strconv"

	"github.com/tiercel-cache/tiercel/engine/keyspace"
	"github.com/tiercel-cache/tiercel/engine/pubsub"
	"github.com/tiercel-cache/tiercel/internal/setting"
	"github.com/tiercel-cache/tiercel/internal/unsafex"
)

func (e *Engine) notificationSettings() []setting.Setting {
	return []setting.Setting{{
		Name: "notify-keyspace-events",
		Get:  func() string { return e.ks.Hooks.Notified.String() },
		Parse: func(letters string) (apply func(), err error) {
			classes, err := keyspace.ParseEventClasses(letters)
			return func() { e.ks.Hooks.Notified = classes }, err
		},
	}}
}

func (e *Engine) publishEvent(db *keyspace.DB, key []byte, event string) {
	b, classes := &e.broker, db.Keyspace.Hooks.Notified
	if b.Count(pubsub.Channel)+b.Count(pubsub.Pattern) == 0 || db.Number < 0 {
		return
	}
	var scratch [128]byte
	channel := func(prefix string, suffix []byte) []byte {
		return append(append(strconv.AppendInt(append(scratch[:0], prefix...), int64(db.Number), 10), "__:"...), suffix...)
	}
	if classes&keyspace.ToKeyspace != 0 {
		b.Publish(pubsub.Channel, channel("__keyspace@", key), unsafex.Bytes(event))
	}
	if classes&keyspace.ToKeyevent != 0 {
		b.Publish(pubsub.Channel, channel("__keyevent@", unsafex.Bytes(event)), key)
	}
}
