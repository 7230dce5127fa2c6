// Package scripting tests Lua through a running Tiercel: against real Redis, with generated programs and
// listed ones, under load and at its limits, and with client libraries that are built on scripts.
package scripting
