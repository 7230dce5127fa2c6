// Package fleet lets the sidecars that share an upstream and a database share one binlog reader too.
//
// They elect a leader by a lease in the upstream. It follows the binlog for the policies that any of
// them has registered, invalidates changed rows, and posts a leaderStatus: the valid generations, and
// the last checkpoint epoch that it has completed. Each member times for itself how long ago that epoch
// had not yet begun, which bounds its staleness without comparing clocks.
//
// A status says only what its author has done, and drops are never wrong, so a leader that has
// been paused and replaced can do no harm. Its posts are refused all the same.
package fleet

import (
	"context"
	"crypto/pbkdf2"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"time"

	"github.com/tiercel-cache/tiercel/internal/cache"
	"github.com/tiercel-cache/tiercel/internal/syncx"
	"github.com/tiercel-cache/tiercel/upstream/client"
	"github.com/tiercel-cache/tiercel/upstream/rowcache"
)

// Pub/sub notices, which save waiting for the next poll or epoch.
const (
	syncRequestNotice   = "urge"   // a member waits for a checkpoint
	syncDoneNotice      = "proved" // the leader has posted it
	statusChangedNotice = "news"   // the leader has posted something that every member should read, or has left
)

const (
	// linger is how long policies are still followed after the last sidecar that has them, so that a
	// restart or a rollback finds its cached rows.
	linger = 30 * time.Second
	// pollsPerLag is how many polls, and how many epochs, fall within max_lag.
	pollsPerLag = 8
)

// Upstream is the store that a fleet shares. Packages upstream/rowcache and upstream/tracking document the methods.
type Upstream interface {
	cache.RowCache
	cache.Trackers
	Eval(script, key string, args ...string) (reply client.Reply, history string, err error)
	Listen(notice string, listener syncx.Waker)
	Notify(notice string)
	Ready() error
	Layout() (rowcache.Layout, error)
	Drain()
	HasTrackers() bool
	SetValidGenerations(*rowcache.ValidGenerations)
	Apply(rowcache.Drops) rowcache.Outcome
	Sweep(ctx context.Context, db int, current func() *rowcache.ValidGenerations) error
}

// Identity is what the sidecars of one fleet have in common.
type Identity struct {
	// Name keeps their keys apart from another fleet's.
	Name string
	// key signs policies. They hold SQL, which the leader must not take from whoever can write to the upstream.
	key []byte
}

// rowFormat counts the changes to what a policy makes of a row, and to how its copy is dropped. Versions that differ in it must not share cached rows.
const rowFormat = 3

// Identify derives a fleet's Identity from a secret and mysql.time_zone, slowly, since the name is
// public and the secret may be no more than the password in mysql.url.
func Identify(secret, timeZone string) (Identity, error) {
	const rounds, nameBytes = 20_000, 4
	salt := fmt.Appendf(nil, "tiercel fleet %d %s", rowFormat, timeZone)
	derived, err := pbkdf2.Key(sha256.New, secret, salt, rounds, sha256.Size)
	if err != nil {
		return Identity{}, err
	}
	return Identity{Name: hex.EncodeToString(derived[:nameBytes]), key: derived[nameBytes:]}, nil
}

// wakeFunc makes a function a syncx.Waker.
type wakeFunc func()

func (f wakeFunc) Wake() { f() }
