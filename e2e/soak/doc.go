// Package soak runs a Tiercel process under a seeded mix of heavy clients, and checks that it stays within
// max_memory, stays alive, and closes no client that reads. docs/testing.md has the commands.
//
// Requests are generated from each command's Syntax in the command table, so a new command needs nothing here
// unless it brings a new name for an argument. TestEveryCommandIsGenerated then names it.
package soak
