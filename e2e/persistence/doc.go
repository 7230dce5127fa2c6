// Package persistence tests what the embedded engine keeps on disk: through kills, failing disks,
// damaged files, and journeys to and from real Redis and Valkey.
//
//	go test ./e2e/persistence -run Kills -rounds 200   # the long run
//	go test ./e2e/persistence -run Import -files DIR   # compare with Redis on each DIR/*.rdb
package persistence
