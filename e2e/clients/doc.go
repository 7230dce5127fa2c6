// Package clients tests client libraries, with their default options, on the embedded engine and on an
// upstream. Go's run here as they are, and Java's as transcripts of what they send. Python's and Node's
// need the build tag "clients": see make test-clients.
package clients
