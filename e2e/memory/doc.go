// Package memory measures the resident memory of the real program, built without the race detector,
// while clients write and ask for much more than its limit.
//
//	go test ./e2e/memory                          # 64 MB, written twice over
//	go test ./e2e/memory -v -full -timeout 30m    # 64 MB and 512 MB, ten times over
package memory
