package store

import (
	"time"

	"github.com/tiercel-cache/tiercel/internal/cache"
)

// ReadThrough applies the cache policies for the proxy. A read goes: Inspect names its needs; the store
// finds some Missing; Load starts fetching them; the store runs the call once their Loads are done.
type ReadThrough interface {
	// Inspect looks at a call, received no later than now, before it runs. It appends to call.Needs
	// the keys that the origin must supply, answers it by setting call.Reply, or refuses it.
	// It runs for every command, sometimes under the store's lock, so it must be cheap
	// and may not call the store.
	Inspect(db int, call *Call, now time.Time) error
	// Load sets Load on each need without waiting for any query. The needs arrived together,
	// and their keys are valid only until it returns.
	Load(needs []*cache.KeyDependency)
}
