package info

import (
	"cmp"
	"fmt"

	"github.com/tiercel-cache/tiercel/internal/memory"
)

func (r *report) memory() {
	usage := r.Memory.Usage(r.store.DataBytes)
	r.size("used_memory", usage.Used)
	r.size("used_memory_rss", usage.Resident)
	r.size("used_memory_peak", usage.Peak)
	r.int("used_memory_overhead", usage.Used-r.store.DataBytes)
	r.int("used_memory_dataset", r.store.DataBytes)
	r.int("used_memory_l1", r.l1Bytes())
	r.size("total_system_memory", memory.Machine())
	r.size("maxmemory", usage.Limit)
	r.int("maxmemory_dataset", usage.DataRoom)
	r.field("maxmemory_policy", cmp.Or(r.store.EvictionPolicy, "noeviction"))
	r.field("mem_fragmentation_ratio", fmt.Sprintf("%.2f", float64(usage.Resident)/float64(max(usage.Used, 1))))
	r.int("mem_fragmentation_bytes", usage.Resident-usage.Used)
	r.int("mem_clients_normal", r.stats.Buffered.Load())
	r.int("active_defrag_running", flag(r.store.Compacting))
	r.size("used_memory_scripts", r.store.Scripts.SourceBytes)
	r.int("number_of_cached_scripts", r.store.Scripts.Cached)
	r.int("number_of_functions", r.store.Scripts.Functions)
	r.int("number_of_libraries", r.store.Scripts.Libraries)
	r.int("lazyfree_pending_objects", r.store.AwaitingRelease)
	r.int("lazyfreed_objects", r.store.Released)
}

func (s *samples) memory(usage memory.Usage) {
	s.gauge("max_memory_bytes", "The limit on the process's resident memory.", usage.Limit)
	s.gauge("data_room_bytes", "The part of the limit that is left for the engine's data.", usage.DataRoom)
}
