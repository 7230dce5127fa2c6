// Package database tests from outside what Tiercel makes of the server that it is pointed at:
// its role in replication, its storage engines, its logged statements and its ways to log in.
package database
