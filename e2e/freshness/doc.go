// Package freshness checks Tiercel's promises about stale data from the outside.
//
// Writers record every commit in a history while clients read through real
// Tiercel processes, and each read is judged against that history as it returns.
// Meanwhile a seeded schedule breaks links, restarts servers, runs DDL and
// reloads policies. The seed fixes the schedule, not the timing.
//
//	go test ./e2e/freshness -run Promises -v -timeout 1h -seed 7 -faults 500
//
// To add a kind of fault or of key, extend the table in faults_test.go or keys_test.go.
// To check another kind of store, give check a setup with its flags and its faults.
package freshness
