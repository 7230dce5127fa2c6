package command

import "slices"

// Renewing lists the commands that can give a key's present value a longer life.
var Renewing = []*Spec{Expire, PExpire, ExpireAt, PExpireAt, Persist, GetEx}

// Renews reports whether the command is one of Renewing.
func (s *Spec) Renews() bool { return slices.Contains(Renewing, s) }
