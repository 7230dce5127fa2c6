// Package operations tests what an operator relies on: access control, TLS, the limits on clients,
// and the commands that watch and manage a running Tiercel.
package operations
