// Package unsafex views bytes as strings without copying them, and takes addresses for raw system calls.
// It is the only package that imports unsafe.
package unsafex

import "unsafe"

// String returns b as a string, valid only while b is unchanged.
func String(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }

// Bytes returns s as bytes, which must not be written to.
func Bytes(s string) []byte { return unsafe.Slice(unsafe.StringData(s), len(s)) }

// Address returns where b starts, for a system call.
func Address(b []byte) uintptr { return uintptr(unsafe.Pointer(unsafe.SliceData(b))) }

// AddressOf returns where a value on the heap lies, for a system call.
func AddressOf[T any](p *T) uintptr { return uintptr(unsafe.Pointer(p)) }
