package info

import (
	"cmp"
	"fmt"
	"runtime/metrics"
	"strings"

	"github.com/tiercel-cache/tiercel/proxy"
)

func (c *Control) memoryDoctor(conn *proxy.Conn, _ [][]byte) error {
	const worthMention, megabyte = 32 << 20, 1 << 20
	store, stats := conn.Store().Stats(), c.Server.Stats()
	var findings strings.Builder
	if spare := store.ReservedBytes - store.DataBytes; spare > max(worthMention, store.DataBytes/2) {
		fmt.Fprintf(&findings, "* %d MB is held for %d MB of data, as after many keys have gone. It is reused for new keys; "+
			"MEMORY PURGE gives back what it can at once.\n", store.ReservedBytes/megabyte, store.DataBytes/megabyte)
	}
	if buffered := stats.Buffered.Load(); buffered > worthMention {
		fmt.Fprintf(&findings, "* Clients' buffers take %d MB. In CLIENT LIST, a large omem is a client that reads too slowly, "+
			"and a large qbuf one that sends faster than its commands run.\n", buffered/megabyte)
	}
	if closed := stats.Evicted.Load() + stats.InputOverruns.Load() + stats.OutputOverruns.Load(); closed > 0 {
		fmt.Fprintf(&findings, "* %d clients were closed because their buffers passed a limit. The log names them.\n", closed)
	}
	conn.Out.Verbatim(cmp.Or(findings.String(), "No memory problem found.\n"))
	return nil
}

// allocatorStats lists the Go runtime's classes of memory, and the engine's, which lies outside them.
func allocatorStats(conn *proxy.Conn, _ [][]byte) error {
	var samples []metrics.Sample
	for _, description := range metrics.All() {
		if strings.HasPrefix(description.Name, "/memory/classes/") {
			samples = append(samples, metrics.Sample{Name: description.Name})
		}
	}
	metrics.Read(samples)
	var text strings.Builder
	for _, sample := range samples {
		fmt.Fprintf(&text, "%s %d\n", sample.Name, sample.Value.Uint64())
	}
	store := conn.Store().Stats()
	fmt.Fprintf(&text, "/engine/used:bytes %d\n/engine/reserved:bytes %d\n", store.DataBytes, store.ReservedBytes)
	conn.Out.Verbatim(text.String())
	return nil
}
