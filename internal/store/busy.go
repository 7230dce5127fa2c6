package store

import (
	"slices"

	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/resp"
)

// A BusyState is a period in which a server refuses most commands, as while a script overruns or data loads.
type BusyState struct {
	Refusal resp.Error
	// Allowed may run meanwhile, beside the commands that are flagged AllowBusy.
	Allowed []*command.Spec
}

// Allows reports whether a command may run meanwhile.
func (b *BusyState) Allows(spec *command.Spec) bool {
	return spec.Is(command.AllowBusy) || slices.Contains(b.Allowed, spec)
}
