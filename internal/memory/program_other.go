//go:build !linux

package memory

// ReleaseProgram has nothing to do where the program's file is not measured.
func ReleaseProgram() {}
