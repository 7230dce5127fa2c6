package pubsub

import (
	"strconv"

	"github.com/tiercel-cache/tiercel/engine/keyspace"
	"github.com/tiercel-cache/tiercel/internal/setting"
	"github.com/tiercel-cache/tiercel/internal/unsafex"
)

// NotificationSettings returns notify-keyspace-events.
func NotificationSettings(hooks *keyspace.Hooks) []setting.Setting {
	return []setting.Setting{{
		Name: "notify-keyspace-events",
		Get:  func() string { return hooks.Notified.String() },
		Parse: func(letters string) (apply func(), err error) {
			classes, err := keyspace.ParseEventClasses(letters)
			return func() { hooks.Notified = classes }, err
		},
	}}
}

// Notify is keyspace.Hooks.Notify.
func (b *Broker) Notify(db *keyspace.DB, key []byte, event string) {
	classes := db.Keyspace.Hooks.Notified
	if b.Count(Channel)+b.Count(Pattern) == 0 || db.Number < 0 {
		return
	}
	var scratch [128]byte
	channel := func(prefix string, suffix []byte) []byte {
		return append(append(strconv.AppendInt(append(scratch[:0], prefix...), int64(db.Number), 10), "__:"...), suffix...)
	}
	if classes&keyspace.ToKeyspace != 0 {
		b.Publish(Channel, channel("__keyspace@", key), unsafex.Bytes(event))
	}
	if classes&keyspace.ToKeyevent != 0 {
		b.Publish(Channel, channel("__keyevent@", unsafex.Bytes(event)), key)
	}
}
