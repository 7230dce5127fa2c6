package hashtable

import "slices"

// FilterBy visits the keys that another table has or, if has is false, lacks, until told to stop. The other needs
// entries. Hashing a batch before any search spares each search the wait for its hash.
func (t *Table) FilterBy(other *Table, has bool, visit func(key []byte) bool) {
	var batch slotBatch
	var keys [len(batch)][]byte
	var probes [len(batch)]Probe
	for _, s := range t.segments {
		for slots := range slices.Chunk(s.slots, batchBytes) {
			filled := t.gather(&batch, slots)
			for i, found := range filled {
				keys[i] = t.entry(found).Key()
				probes[i] = other.Probe(keys[i])
			}
			for i, key := range keys[:len(filled)] {
				guess := probes[i].Guess()
				found := guess != 0 && (EntryAt(other.arena, guess).hasKey(key) || other.Find(key).Exists())
				if found == has && !visit(key) {
					return
				}
			}
		}
	}
}
