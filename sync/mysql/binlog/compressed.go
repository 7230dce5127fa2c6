package binlog

import (
	"bytes"
	"compress/zlib"
	"context"
	"errors"
	"io"
	"math"

	"github.com/go-mysql-org/go-mysql/replication"
	"github.com/klauspost/compress/zstd"

	"github.com/tiercel-cache/tiercel/sync/mysql/schema"
	"github.com/tiercel-cache/tiercel/sync/mysql/wire"
)

// maxWindow is what zstd's highest level needs.
const maxWindow = 128 << 20

// readPayload applies a MySQL compressed transaction one event at a time,
// where go-mysql would inflate it whole.
func (r *reader) readPayload(ctx context.Context, body []byte) error {
	c := wire.Cursor{Rest: body}
	compression := uint64(replication.ZSTD)
	for field := c.Packed(); field != replication.OTW_PAYLOAD_HEADER_END_MARK; field = c.Packed() {
		if value := (wire.Cursor{Rest: c.Bytes(c.Packed())}); field == replication.OTW_PAYLOAD_COMPRESSION_TYPE_FIELD {
			compression = value.Packed()
		}
	}
	var events io.Reader = bytes.NewReader(c.Rest)
	switch {
	case c.Short || compression != replication.ZSTD && compression != replication.NONE:
		return errMalformed
	case compression == replication.ZSTD:
		if r.inflater == nil {
			// With a concurrency of 1 it starts no goroutine, and needs no Close.
			inflater, err := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxWindow))
			if err != nil {
				return err
			}
			r.inflater = inflater
		}
		if r.inflater.Reset(events) != nil {
			return errMalformed
		}
		events = r.inflater
		defer func() { _ = r.inflater.Reset(nil) }() // lets go of the body
	}
	return r.readEvents(ctx, events)
}

func (r *reader) readEvents(ctx context.Context, events io.Reader) error {
	var head [replication.EventHeaderSize]byte
	var body bytes.Buffer
	for {
		var h replication.EventHeader
		if _, err := io.ReadFull(events, head[:]); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil || h.Decode(head[:]) != nil || h.EventType == replication.TRANSACTION_PAYLOAD_EVENT {
			return errMalformed
		}
		body.Reset()
		if err := r.copyAtMost(&body, events, uint64(h.EventSize)-uint64(len(head))); err != nil {
			return err
		}
		if err := r.apply(ctx, h.EventType, h.Flags, body.Bytes()); err != nil {
			return err
		}
	}
}

// copyAtMost copies exactly size bytes, unless there is no room for them.
func (r *reader) copyAtMost(dst *bytes.Buffer, src io.Reader, size uint64) error {
	if size > math.MaxInt32 || !r.session.admit(&r.inflated, int(size)) {
		return errTooLarge(int(size))
	}
	dst.Grow(int(size) + bytes.MinRead)
	if _, err := io.CopyN(dst, src, int64(size)); err != nil {
		return errMalformed
	}
	return nil
}

// inflateMariaDB expands the compressed tail of a MariaDB event: a byte that
// says how long the size is, the size in big-endian order, then a zlib stream.
func (r *reader) inflateMariaDB(packed []byte) ([]byte, error) {
	c := wire.Cursor{Rest: packed}
	size := schema.BigEndian(c.Bytes(c.Uint(1) & 7))
	inflater, err := zlib.NewReader(bytes.NewReader(c.Rest))
	if err != nil {
		return nil, errMalformed
	}
	var plain bytes.Buffer
	err = r.copyAtMost(&plain, inflater, size)
	return plain.Bytes(), err
}
