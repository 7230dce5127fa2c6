// Package restart checks that a graceful stop loses nothing that was taken for a client.
package restart
