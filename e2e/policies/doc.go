// Package policies checks what policies load and what changes drop, on MySQL and MariaDB,
// each on the embedded engine and in a fleet of two.
//
// The flags -database and -mode narrow a run to one of each.
package policies
