// Package scriptguard builds the Lua that takes the place of redis.call in a client's script, and
// caches the scripts' sources. A script runs where the sidecar cannot see its commands, so it needs
// the guard while a policy follows a table or a command is disabled. This package sends nothing.
package scriptguard

import (
	"crypto/sha1" //nolint:gosec // it is how Redis names scripts
	_ "embed"     // for the guard
	"encoding/hex"
	"regexp"
	"strings"

	"github.com/tiercel-cache/tiercel/internal/resp"
)

var (
	//go:embed guard.lua
	guardLua string
	//go:embed keys.lua
	KeysLua string
	//go:embed policy.lua
	policyLua string
)

// shadowed are the globals through which a script could reach the real redis.call.
const shadowed = "redis, server, _G, loadstring, load, getfenv"

// With returns a statement, all on one line, that sets up the guard, runs some Lua within it and declares the shadows.
func With(lua string) string {
	const shadows = "facade, facade, globals, globals.loadstring, globals.load, globals.getfenv"
	policies := Ownership + "local function vet_value(redis, KEYS, ARGV)\n" + DropIfStale + "\nend\n" +
		"local function record_value(KEYS, ARGV)\n" + RecordValue + "\nend\n" + KeysLua + policyLua
	guard := strings.NewReplacer("SHADOWED", shadowed, "SHADOWS", shadows, "JUDGE", "\n"+policies).Replace(guardLua)
	whole := "local " + shadowed + " = (function()\n" + guard + lua + "\nreturn " + shadows + " end)();"
	return regexp.MustCompile(`\n\s*(--.*\n\s*)*`).ReplaceAllString(whole, " ")
}

// A Guard is the guard of EVAL's scripts. It may hold the rules, so that calls need not carry them.
type Guard struct{ Lua, digest string }

var (
	guardTemplate = With("enter(KEYS, ARGV) if rules == '' then rules = 'RULES' end")
	// Bare takes its rules from each call.
	Bare = New("")
)

// New takes the rules as JSON, which has no control characters.
func New(rules string) *Guard {
	lua := strings.Replace(guardTemplate, "RULES", strings.NewReplacer(`\`, `\\`, `'`, `\'`).Replace(rules), 1)
	return &Guard{lua, Digest(lua)}
}

// Prepend puts the guard at the start of a script's first line of Lua.
func (g *Guard) Prepend(source string) (string, error) {
	if !strings.HasPrefix(source, "#!") {
		return g.Lua + source, nil
	}
	shebang, rest, ended := strings.Cut(source, "\n")
	if !ended {
		return "", resp.Error("ERR Invalid script shebang")
	} else if engine := strings.Fields(shebang)[0]; !strings.EqualFold(engine, "#!lua") {
		return "", resp.Errorf("ERR Unexpected engine in script shebang: %s; Tiercel can guard only Lua", engine)
	}
	return shebang + "\n" + g.Lua + rest, nil
}

func Digest(source string) string {
	sum := sha1.Sum([]byte(source)) //nolint:gosec // as above
	return hex.EncodeToString(sum[:])
}
