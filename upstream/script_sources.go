package upstream

import (
	"bytes"
	"slices"
	"strings"
	"time"

	"github.com/tiercel-cache/tiercel/internal/resp"
	"github.com/tiercel-cache/tiercel/internal/unsafex"
	"github.com/tiercel-cache/tiercel/upstream/client"
	"github.com/tiercel-cache/tiercel/upstream/scriptguard"
	"github.com/tiercel-cache/tiercel/upstream/topology"
)

// A script can be guarded only from its source. One that this sidecar's clients have not sent is looked for in the upstream.

const (
	errUnseen resp.Error = "NOSCRIPT this sidecar cannot guard a script whose source it has not seen; send it with SCRIPT LOAD or EVAL"

	digestSize = 40
	// sourcePrefix and a digest name the key in which SCRIPT LOAD leaves a source. The digest vouches for
	// it, so all sidecars share these, whatever their fleet.
	sourcePrefix = "tiercel:script:"
	sourceLife   = 30 * 24 * time.Hour
)

// shareSource leaves a source for other sidecars, and for this one after a restart. Should that fail, they answer NOSCRIPT.
func (s *Store) shareSource(sc *scriptguard.Script) {
	key := sourcePrefix + sc.Digest
	s.askOne(0, topology.Slot(unsafex.Bytes(key)), words{"SET", key, sc.Source, "PX", millis(sourceLife)})
}

// findScript returns the script with a digest, or nil, and whether the upstream has it.
func (s *session) findScript(name []byte, guarded bool) (sc *scriptguard.Script, exists bool) {
	store := s.store
	if sc = store.scripts.cache.Find(name); sc != nil || !guarded || len(name) != digestSize {
		return sc, sc != nil
	}
	s.flush()
	digest := strings.ToLower(string(name))
	slot := topology.Slot([]byte(sourcePrefix + digest))
	if store.askOne(0, slot, words{"SCRIPT", "EXISTS", digest}).HasPrefix("*1\r\n:0") {
		return nil, false
	}
	// Only Valkey has SCRIPT SHOW.
	for _, request := range []words{{"GETEX", sourcePrefix + digest, "PX", millis(sourceLife)}, {"SCRIPT", "SHOW", digest}} {
		if source := store.askOne(0, slot, request).Bytes(); scriptguard.Digest(unsafex.String(source)) == digest {
			return store.scripts.cache.Add(source, true), true
		}
	}
	return nil, true
}

// An unseenScript is EVALSHA of a source that is not known here. It names no script instead, and the client sends the source.
type unseenScript struct {
	args   [][]byte
	exists bool // in the upstream
}

func (c *unseenScript) request(*client.Conn) [][]byte {
	return slices.Concat(c.args[:1], [][]byte{bytes.Repeat([]byte("0"), digestSize)}, c.args[2:])
}

func (*unseenScript) review(_ *client.Conn, reply Reply) Reply { return reply }
