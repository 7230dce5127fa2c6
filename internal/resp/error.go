// Package resp reads and writes the Redis wire protocol, versions 2 and 3, and spells
// numbers as Redis does. It works on byte slices and knows nothing of sockets or commands.
package resp

import (
	"bytes"
	"fmt"
	"strings"
)

// Error is an error reply, starting with its code: "ERR syntax error".
type Error string

func (e Error) Error() string { return string(e) }

// Errorf formats an error reply; the format starts with the code. It cuts very long text short, since an error
// is copied several times with no memory reserved.
func Errorf(format string, args ...any) Error {
	const longest = 64 << 10
	for i, arg := range args {
		switch text := arg.(type) {
		case []byte:
			args[i] = text[:min(len(text), longest)]
		case string:
			args[i] = text[:min(len(text), longest)]
		}
	}
	return Error(fmt.Sprintf(format, args...))
}

// BeforeNUL is as much of an argument as Redis sees where it takes it for a C string,
// as it does when an error quotes one.
func BeforeNUL(arg []byte) []byte {
	text, _, _ := bytes.Cut(arg, []byte{0})
	return text
}

// QuotedBytes is how much of a request an error repeats.
const QuotedBytes = 128

// Clip is BeforeNUL of at most n bytes.
func Clip(arg []byte, n int) []byte { return BeforeNUL(arg[:min(len(arg), n)]) }

// Errors that many commands share.
const (
	ErrSyntax     Error = "ERR syntax error"
	ErrNotInteger Error = "ERR value is not an integer or out of range"
	ErrNotFloat   Error = "ERR value is not a valid float"
)

// WrongArity is the error for a command given the wrong number of arguments.
func WrongArity(command string) Error {
	return Errorf("ERR wrong number of arguments for '%s' command", command)
}

// WrongUsage is the error for a subcommand, args[1], that has more arguments than it can use.
func WrongUsage(args [][]byte) error {
	return Errorf("ERR unknown subcommand or wrong number of arguments for '%s'. Try %s HELP.", args[1], bytes.ToUpper(args[0]))
}

// EncodeError returns an error's reply.
func EncodeError(err error) []byte {
	var w Writer
	w.Error(err)
	return w.Buf
}

// WithoutPlainCode is an error's text for quoting in another, which leaves out the code ERR.
func WithoutPlainCode(err error) string { return strings.TrimPrefix(err.Error(), "ERR ") }

// ExecAbort is the reply to an EXEC that runs nothing.
func ExecAbort(cause error) Error {
	return Error("EXECABORT Transaction discarded because of: " + WithoutPlainCode(cause))
}
