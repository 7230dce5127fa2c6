// Package protocol tests a whole Tiercel from the outside with transcripts, for what takes
// several connections or odd bytes and so lies beyond the differential test.
package protocol
