// Package readthrough tests the cache policies from outside: a Redis client on one side
// of a whole Tiercel, and real MySQL and MariaDB on the other.
package readthrough
