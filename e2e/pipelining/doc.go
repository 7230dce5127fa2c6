// Package pipelining checks that a request means the same however it arrives: alone, in a pipeline,
// or cut into pieces at any byte.
package pipelining
