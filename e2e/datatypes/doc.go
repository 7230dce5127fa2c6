// Package datatypes tests what comparing one connection with Redis cannot: blocking commands, Bloom
// filters, which Redis has only as a module, and requests that Redis would try to satisfy.
package datatypes
