package wire

import (
	"bufio"
	"encoding/binary"
	"hash/crc32"
	"io"
	"net"

	"github.com/go-mysql-org/go-mysql/mysql"
)

const (
	// LargeEvent is the size from which an EventConn asks before it lets an event through.
	LargeEvent = 64 << 10
	// keptBytes is the packet that is left of an event that is cut: enough to tell its table and that table's columns.
	keptBytes = 8 << 10

	eventSizeAt  = 1 + 9 // in a packet, behind the OK byte
	checksumSize = 4
)

// EventConn stands between go-mysql and a binlog stream. go-mysql holds each event whole, so one
// for which there is no memory is cut to its start here, and the rest is read past.
type EventConn struct {
	net.Conn
	// Admit reports whether an event of some size may come whole. All earlier events have been read by then.
	Admit func(size int) bool
	// Cut is how many bytes the latest event has lost.
	Cut int

	in        *bufio.Reader
	unread    []byte // of a packet that was made here
	left      int    // of a packet that passes
	continued bool   // the next packet belongs to the same event
	dropped   byte   // packets, which go-mysql has not counted
}

// Read returns no more than one packet.
func (c *EventConn) Read(p []byte) (int, error) {
	if len(c.unread) == 0 && c.left == 0 {
		if err := c.nextPacket(); err != nil {
			return 0, err
		}
	}
	if len(c.unread) > 0 {
		n := copy(p, c.unread)
		c.unread = c.unread[n:]
		return n, nil
	}
	n, err := c.in.Read(p[:min(len(p), c.left)])
	c.left -= n
	return n, err
}

func payloadSize(header []byte) int { return int(binary.LittleEndian.Uint32(header) & 0xffffff) }

func (c *EventConn) nextPacket() error {
	if c.in == nil {
		c.in = bufio.NewReaderSize(c.Conn, LargeEvent)
	}
	header, err := c.in.Peek(headerSize)
	if err != nil {
		return err
	}
	header[3] -= c.dropped
	size := payloadSize(header)
	if !c.continued {
		c.Cut = 0
	}
	if !c.continued && size >= LargeEvent {
		start, err := c.in.Peek(headerSize + keptBytes)
		if err != nil {
			return err
		}
		if event := int(binary.LittleEndian.Uint32(start[headerSize+eventSizeAt:])); !c.Admit(max(size-1, event)) {
			return c.cut(start)
		}
	}
	c.left, c.continued = headerSize+size, size == mysql.MaxPayloadLen
	return nil
}

// cut gives the short event a checksum that is right just if the long one's was.
func (c *EventConn) cut(start []byte) error {
	packet := packetOf(start[3], start[headerSize:])
	length, residue, err := c.skipEvent()
	if err != nil {
		return err
	}
	event := packet[headerSize+1:]
	binary.LittleEndian.PutUint32(packet[headerSize+eventSizeAt:], uint32(len(event)))
	const soundResidue = 0x2144df1c // the CRC of any text that ends in its own
	end := len(event) - checksumSize
	binary.LittleEndian.PutUint32(event[end:], crc32.ChecksumIEEE(event[:end])^residue^soundResidue)
	c.unread, c.Cut = packet, length-len(event)
	return nil
}

// skipEvent reads past the packets of one event, and returns its length and CRC.
func (c *EventConn) skipEvent() (length int, crc uint32, err error) {
	sum := crc32.NewIEEE()
	for framing := headerSize + 1; ; framing = headerSize {
		header, err := c.in.Peek(framing)
		if err != nil {
			return 0, 0, err
		}
		size := payloadSize(header)
		_, _ = c.in.Discard(framing) // it is in the buffer
		n, err := io.CopyN(sum, c.in, int64(headerSize+size-framing))
		if length += int(n); err != nil || size < mysql.MaxPayloadLen {
			return length, sum.Sum32(), err
		}
		c.dropped++
	}
}
