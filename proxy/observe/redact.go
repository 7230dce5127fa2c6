package observe

import (
	"slices"

	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/resp"
	"github.com/tiercel-cache/tiercel/internal/setting"
)

// redact returns a request as the slowlog and MONITOR may show it. It goes by keywords wherever they
// stand, so that a malformed request gives nothing away either.
func redact(spec *command.Spec, args [][]byte) [][]byte {
	var secretsAfter func(i int) int
	switch spec {
	case command.Auth:
		secretsAfter = func(int) int { return 1 }
	case command.ACLSetUser, command.ACLGetUser, command.ACLDelUser, command.ACLDryRun:
		secretsAfter = func(i int) int { return min(i, 1) }
	case command.ConfigSet:
		secretsAfter = func(i int) int { return countIfAny(1, args[i], setting.Secret...) }
	case command.Hello:
		secretsAfter = func(i int) int { return countIfAny(2, args[i], "auth") }
	case command.Migrate:
		secretsAfter = func(i int) int { return countIfAny(1, args[i], "auth") + countIfAny(2, args[i], "auth2") }
	default:
		return args
	}
	shown, secrets := slices.Clone(args), 0
	for i := range shown {
		if secrets > 0 {
			shown[i] = []byte("(redacted)")
		}
		secrets = max(secrets-1, secretsAfter(i))
	}
	return shown
}

func countIfAny(count int, arg []byte, words ...string) int {
	if slices.ContainsFunc(words, func(word string) bool { return resp.Is(arg, word) }) {
		return count
	}
	return 0
}
