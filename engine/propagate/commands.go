package propagate

import (
	"github.com/tiercel-cache/tiercel/engine/cmd"
	"github.com/tiercel-cache/tiercel/engine/keyspace"
	"github.com/tiercel-cache/tiercel/internal/cache"
	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/resp"
	"github.com/tiercel-cache/tiercel/internal/store"
)

// IsEffect reports whether a command can itself change data. PFCOUNT keeps its result in the value.
func IsEffect(spec *command.Spec) bool { return spec.Is(command.Write) || spec == command.PFCount }

func isWritingScript(spec *command.Spec) bool {
	return spec.Is(command.MayReplicate) && spec.Group == command.GroupScripting
}

// MayWrite reports whether any of the calls is a write, or could run one.
func MayWrite(calls []store.Call) bool {
	for i := range calls {
		if call := &calls[i]; call.Reply == nil && (call.Spec.Is(command.Write) || isWritingScript(call.Spec) || MayWrite(call.Queued)) {
			return true
		}
	}
	return false
}

// SizeOf is about what arguments take once they are encoded with their lengths.
func SizeOf(args [][]byte) (bytes int) {
	const mostForLength = 5
	for _, arg := range args {
		bytes += len(arg) + mostForLength
	}
	return bytes
}

// A ReadCheck may refuse a command that reads keys.
type ReadCheck func(spec *command.Spec, args [][]byte) error

// CheckReads lets a consumer that has fallen behind refuse reads, until it is called with nil.
func (s *Stream) CheckReads(check ReadCheck) {
	s.readCheck = check
	s.wrapCommands()
}

func (s *Stream) wrapCommands() {
	for _, spec := range command.All() {
		served := &s.served[spec.ID]
		if served.Run == nil {
			continue
		}
		run := s.wrap(spec, served)
		if s.readCheck != nil && spec.Is(command.ReadOnly) && spec.Group != command.GroupScripting {
			run = checkingReads(s.readCheck, spec, run)
		}
		s.commands[spec.ID].Run = run
	}
}

func checkingReads(check ReadCheck, spec *command.Spec, run cmd.Handler) cmd.Handler {
	return func(tx *keyspace.Tx, args [][]byte) error {
		if err := check(spec, args); err != nil {
			return err
		}
		return run(tx, args)
	}
}

// wrap has the consumers admit an outermost command. Their answer holds for all that it runs, so that
// no transaction or script is refused halfway.
func (s *Stream) wrap(spec *command.Spec, served *cmd.Command) cmd.Handler {
	switch {
	case IsEffect(spec):
		return func(tx *keyspace.Tx, args [][]byte) error {
			if !tx.Nested {
				s.admit(SizeOf(args), spec.Is(command.OnlyDeletes))
			}
			if s.refusal != nil && spec != command.PFCount {
				return s.refusal
			}
			return s.runWrite(tx, served, args)
		}
	case spec == command.Exec:
		return func(tx *keyspace.Tx, args [][]byte) error {
			s.admitTransaction(tx.Call)
			return served.Run(tx, args)
		}
	case isWritingScript(spec):
		return func(tx *keyspace.Tx, args [][]byte) error {
			if !tx.Nested {
				s.admit(SizeOf(args), false)
			}
			return served.Run(tx, args)
		}
	}
	return served.Run
}

func (s *Stream) admit(bytes int, onlyDeletes bool) {
	for _, c := range s.consumers {
		s.refusal = c.Admit(bytes, onlyDeletes)
		if s.refusal != nil {
			return
		}
	}
}

func (s *Stream) admitTransaction(exec *store.Call) {
	bytes, writes, onlyDeletes := 0, false, true
	for i := range exec.Queued {
		if call := &exec.Queued[i]; call.Reply == nil && call.Spec.Is(command.Write|command.MayReplicate) {
			bytes, writes = bytes+SizeOf(call.Args), writes || call.Spec.Is(command.Write)
			onlyDeletes = onlyDeletes && (call.Spec.Is(command.OnlyDeletes) || !call.Spec.Is(command.Write) && !isWritingScript(call.Spec))
		}
	}
	if bytes > 0 {
		s.admit(bytes, onlyDeletes)
	}
	if writes && s.refusal != nil && exec.Result.Abort == nil {
		exec.Result.Abort = resp.ExecAbort(s.refusal)
	}
}

func (s *Stream) runWrite(tx *keyspace.Tx, c *cmd.Command, args [][]byte) error {
	if len(s.touches) > 0 {
		s.emitStates()
	}
	call := tx.Call
	s.running, s.ks.ReadCachedRow = args, cache.HasCacheAside(call.Dependencies)
	s.hasWrite = s.hasWrite || call.Spec != command.PFCount
	err := c.Run(tx, args)
	s.running = nil
	switch {
	case len(call.Spec.Keys) == 0: // FLUSHALL, SWAPDB, FUNCTION LOAD and their kin
		if err == nil {
			s.emit(tx.DB.Number, s.ks.Now, args)
		}
	case !s.dirty:
	case s.ks.ReadCachedRow || err != nil:
		s.copyLongKeys()
		return err // its keys' states follow later, once it is known which become copies
	default:
		s.emitCommand(tx, c)
	}
	s.forgetTouches()
	return err
}

// emitCommand takes a command that has just run.
func (s *Stream) emitCommand(tx *keyspace.Tx, c *cmd.Command) {
	if c.Rewrite != nil {
		if args := c.Rewrite(tx, s.scratch()); args != nil {
			s.emitScratch(tx.DB.Number, s.ks.Now, args)
			return
		}
	}
	s.emit(tx.DB.Number, s.ks.Now, tx.Call.Args)
}
