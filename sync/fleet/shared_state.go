package fleet

import (
	"bytes"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tiercel-cache/tiercel/internal/cache"
	"github.com/tiercel-cache/tiercel/policy"
	"github.com/tiercel-cache/tiercel/sync/invalidate"
	"github.com/tiercel-cache/tiercel/sync/source"
	"github.com/tiercel-cache/tiercel/upstream/client"
)

// A leaderStatus is what the leader posts, as JSON. Each replaces the last, and the next leader carries on from it.
type leaderStatus struct {
	// Every commit from before this epoch began has been applied.
	Round checkpointEpoch
	// Checkpoint is a place in the binlog up to which that is so, and names the server that is followed.
	Checkpoint     source.Checkpoint
	policyStatuses `json:"-"`
	// Shards has a token for each primary, by its history, that has had every drop since the token was made.
	Shards map[string]uint64
	// Resharded says that slots have moved since all the tokens were last replaced.
	Resharded bool
	// Swaps is rowcache.Layout's as of the tokens.
	Swaps    string
	Follower source.Status
}

// policyStatuses is the part of a leaderStatus that grows with the policies and seldom changes. Like the
// checkpoint's Baseline it has a field of its own, so that a poll or a post need not carry it.
type policyStatuses struct {
	// Version is new whenever the rest is.
	Version  string `json:"-"`
	Policies map[cache.PolicyID]invalidate.PolicyStatus
	// Contested lists the policies that have the same keys as another, as in a rollout.
	Contested []cache.PolicyID
}

func (s policyStatuses) clone() policyStatuses {
	s.Policies = maps.Clone(s.Policies)
	return s
}

// A checkpointEpoch is a number from the shared state's counter, which only grows while the origin stays the same.
type checkpointEpoch struct {
	// Origin changes when the shared state is lost, or may have been set back by a failover.
	Origin string
	Number int64
}

// A registration is what one sidecar needs the leader to do.
type registration struct {
	Policies           []policy.Config
	Sharded            []policy.Sharded `json:",omitempty"`
	MaxLag, FillWindow time.Duration
}

// sharedState is one hash in the upstream, so that it is read, changed and lost as a whole.
type sharedState struct {
	store Upstream
	Identity
}

func (ss *sharedState) eval(script string, args ...string) (items []client.Reply, history string, err error) {
	reply, history, err := ss.store.Eval(scriptHead+script, "tiercel:fleet:"+ss.Name, args...)
	if err != nil {
		return nil, "", fmt.Errorf("the fleet's state in the upstream: %w", err)
	} else if reply.IsNull() {
		return nil, "", errDeposed
	}
	return reply.Items(), history, nil
}

var errDeposed = errors.New("another sidecar has become the leader")

// Every script gets the caller's term first.
const scriptHead = `local board, term, time = KEYS[1], ARGV[1], redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)
local function get(field) return redis.call('HGET', board, field) end
local leads = get('leader') == term
`

// keptEntries bounds the log of changed rows. A member that falls further behind assumes the worst.
const keptEntries = 512

const pollScript = `local lease, digest, registration, heard = tonumber(ARGV[2]), ARGV[3], ARGV[4], tonumber(ARGV[5])
redis.call('HSETNX', board, 'epoch', term .. time[1] .. time[2])
redis.call('PEXPIRE', board, ARGV[6])
local version = get('version') or ''
if lease > 0 and (leads or tonumber(get('until') or 0) < now) then
  redis.call('HSET', board, 'leader', term, 'until', now + lease)
  leads = true
end
local registered = redis.call('HEXISTS', board, 'policies:' .. digest) == 1
if not registered and registration ~= '' then
  redis.call('HSET', board, 'policies:' .. digest, registration, 'digests', (get('digests') or '') .. digest .. ' ')
  registered = true
end
if registered then redis.call('HSET', board, 'seen:' .. digest, now) end
local serial, entries = tonumber(get('serial') or 0), {}
if heard >= 0 and serial - heard <= tonumber(ARGV[7]) then
  for n = heard + 1, serial do entries[#entries + 1] = get('entry:' .. n) or '' end
end
return {get('epoch'), tonumber(get('round') or 0), leads and 1 or 0, registered and 1 or 0, get('bulletin') or '{}', serial, entries,
  version, version ~= ARGV[8] and get('statuses') or '{}', leads and ARGV[9] == 'false' and get('baseline') or ''}`

// A pollResult is what one poll saw.
type pollResult struct {
	begun             checkpointEpoch // the latest
	leads, registered bool
	status            leaderStatus
	serial            int64 // of the latest entry
	entries           []entry
	complete          bool // entries has all since the last serial received
}

// poll keeps a registration alive, and with a lease above 0 keeps or takes the lead.
// It sends the registration itself only if that is given. lastSerial is -1 for a member that wants no entries.
// known is what the last poll saw, and leading says that a term is under way already.
func (ss *sharedState) poll(term string, lease time.Duration, digest, registration string, lastSerial int64, known policyStatuses, leading bool) (*pollResult, error) {
	items, history, err := ss.eval(pollScript, term, millis(lease), digest, registration, strconv.FormatInt(lastSerial, 10), millis(2*linger), strconv.Itoa(keptEntries),
		known.Version, strconv.FormatBool(leading))
	if err != nil {
		return nil, err
	}
	s := &pollResult{begun: checkpointEpoch{items[0].Text() + history, items[1].Int()}, leads: items[2].Int() == 1, registered: items[3].Int() == 1, serial: items[5].Int()}
	if version := items[7].Text(); version != known.Version {
		known = policyStatuses{Version: version}
		err = json.Unmarshal(items[8].Bytes(), &known)
	}
	if err != nil || json.Unmarshal(items[4].Bytes(), &s.status) != nil {
		s.status = leaderStatus{} // so the leader starts afresh
	} else {
		s.status.policyStatuses, s.status.Checkpoint.Baseline = known, []byte(items[9].Text())
	}
	for _, item := range items[6].Items() {
		var e entry
		if json.Unmarshal(item.Bytes(), &e) == nil {
			s.entries = append(s.entries, e)
		}
	}
	s.complete = lastSerial >= 0 && int64(len(s.entries)) == s.serial-lastSerial
	return s, nil
}

const beginScript = `if not leads then return false end
local live, unknown = '', {}
for digest in string.gmatch(get('digests') or '', '%S+') do
  if now - get('seen:' .. digest) > tonumber(ARGV[2]) then
    redis.call('HDEL', board, 'seen:' .. digest, 'policies:' .. digest)
  else
    live = live .. digest .. ' '
    if not string.find(ARGV[3], digest, 1, true) then unknown[#unknown + 1] = get('policies:' .. digest) end
  end
end
redis.call('HSET', board, 'digests', live)
return {get('epoch'), redis.call('HINCRBY', board, 'round', 1), live, unknown}`

// begin starts an epoch. It returns the digests of the live registrations, and those that are genuine and not yet known.
func (ss *sharedState) begin(term string, known []string) (r checkpointEpoch, live []string, fresh map[string]registration, err error) {
	items, history, err := ss.eval(beginScript, term, millis(linger), strings.Join(known, " "))
	if err != nil {
		return r, nil, nil, err
	}
	fresh = map[string]registration{}
	for _, item := range items[3].Items() {
		var reg registration
		if json.Unmarshal(item.Bytes(), &reg) == nil {
			fresh[ss.digest(item.Bytes())] = reg
		}
	}
	return checkpointEpoch{items[0].Text() + history, items[1].Int()}, strings.Fields(items[2].Text()), fresh, nil
}

// digest names a registration. Only one who has the database's password can compute it.
func (ss *sharedState) digest(registration []byte) string {
	mac := hmac.New(sha256.New, ss.key)
	mac.Write(registration)
	return hex.EncodeToString(mac.Sum(nil)[:16])
}

// postScript lets any sidecar post an entry without a status.
const postScript = `if ARGV[2] ~= '' then
  if not leads or ARGV[6] == '' and get('version') ~= ARGV[5] then return false end
  redis.call('HSET', board, 'bulletin', ARGV[2])
  if ARGV[6] ~= '' then redis.call('HSET', board, 'version', ARGV[5], 'statuses', ARGV[6]) end
  if ARGV[7] ~= 'same' then redis.call('HSET', board, 'baseline', ARGV[7]) end
end
if ARGV[3] ~= '' then
  local serial = redis.call('HINCRBY', board, 'serial', 1)
  redis.call('HSET', board, 'entry:' .. serial, ARGV[3])
  redis.call('HDEL', board, 'entry:' .. (serial - ARGV[4]))
end
return {}`

// post takes a nil status from a sidecar that may not be the leader. last is what the leader posted before, and is brought up to date.
// If the upstream has lost that, the leader is deposed.
func (ss *sharedState) post(term string, status, last *leaderStatus, changed entry) (err error) {
	var text, statuses, rows []byte
	var version, baseline string
	if status != nil {
		brief := *status
		brief.Checkpoint.Baseline, baseline = nil, "same"
		text, err = json.Marshal(brief)
		if last.Version == "" || !bytes.Equal(status.Checkpoint.Baseline, last.Checkpoint.Baseline) {
			baseline, last.Checkpoint = string(status.Checkpoint.Baseline), status.Checkpoint
		}
		if err == nil && (last.Version == "" || !maps.Equal(status.Policies, last.Policies) || !slices.Equal(status.Contested, last.Contested)) {
			last.policyStatuses = status.clone()
			last.Version = rand.Text()
			statuses, err = json.Marshal(last.policyStatuses)
		}
		version = last.Version
	}
	if err == nil && len(changed) > 0 {
		rows, err = json.Marshal(changed)
	}
	if err == nil {
		_, _, err = ss.eval(postScript, term, string(text), string(rows), strconv.Itoa(keptEntries), version, string(statuses), baseline)
	}
	return err
}

func (ss *sharedState) resign(term string) {
	_, _, _ = ss.eval(`if leads then redis.call('HDEL', board, 'leader', 'until') end return {}`, term) // or else the lease runs out
	ss.store.Notify(statusChangedNotice)
}

func millis(d time.Duration) string { return strconv.FormatInt(d.Milliseconds(), 10) }
