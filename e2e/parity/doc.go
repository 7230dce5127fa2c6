// Package parity checks that a fleet of sidecars answers as the embedded engine does.
//
// TestParity sends the same seeded steps to both, over one database, and allows only the differences
// that docs/fleet.md lists. The other tests take each way in which a key can change, and check that
// WATCH and CLIENT TRACKING see it in both modes.
package parity
