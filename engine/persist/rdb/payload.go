package rdb

import (
	"encoding/binary"
	"errors"
)

// FooterSize is what Seal adds.
const FooterSize = 2 + 8

// errFooter means that a payload was not made by DUMP, or by too new a server.
var errFooter = errors.New("payload version or checksum are wrong")

// Seal makes a payload of a body, by appending the version and the checksum.
func Seal(body []byte, v Version) []byte { return appendFooter(body, checksum(0, body), v) }

func appendFooter(dst []byte, sum uint64, v Version) []byte {
	dst = binary.LittleEndian.AppendUint16(dst, uint16(v))
	return binary.LittleEndian.AppendUint64(dst, checksum(sum, dst[len(dst)-2:]))
}

// OpenPayload checks a payload's footer and returns a decoder of its body.
func OpenPayload(payload []byte) (*Decoder, error) {
	end := len(payload) - FooterSize
	if end < 0 {
		return nil, errFooter
	}
	v := Version(binary.LittleEndian.Uint16(payload[end:]))
	if !v.isKnown() || binary.LittleEndian.Uint64(payload[end+2:]) != checksum(0, payload[:end+2]) {
		return nil, errFooter
	}
	return &Decoder{window: payload[:end], version: v, windowSize: UsualWindow}, nil
}

// AppendLibrary appends a function library's source, as a file and FUNCTION DUMP hold it.
func AppendLibrary(dst, source []byte) []byte { return AppendString(append(dst, opFunction), source) }

// Libraries returns the sources in a payload of FUNCTION DUMP.
func Libraries(payload []byte) (sources []string, err error) {
	d, err := OpenPayload(payload)
	if err != nil {
		return nil, err
	}
	for d.ok() && d.left() > 0 {
		if d.byte() != opFunction {
			return nil, errors.New("given type is not a function")
		}
		sources = append(sources, string(d.Bytes()))
	}
	return sources, d.Err()
}
