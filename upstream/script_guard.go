package upstream

import (
	"crypto/sha1" //nolint:gosec // it is how Redis names scripts
	_ "embed"     // for the guard
	"encoding/hex"
	"regexp"
	"strings"

	"github.com/tiercel-cache/tiercel/internal/resp"
)

// A script runs where the sidecar cannot see its commands. So while a policy follows a table or a
// command is disabled, it is sent with a guard before it: Lua that takes the place of redis.call.

var (
	//go:embed script_guard.lua
	guardLua string
	//go:embed script_keys.lua
	keysLua string
	//go:embed script_policy.lua
	policyLua string
)

// shadowed are the globals through which a script could reach the real redis.call.
const shadowed = "redis, server, _G, loadstring, load, getfenv"

// guardWith returns a statement, all on one line, that sets up the guard, runs some Lua within it and declares the shadows.
func guardWith(lua string) string {
	const shadows = "facade, facade, globals, globals.loadstring, globals.load, globals.getfenv"
	policies := ownership + "local function vet_value(redis, KEYS, ARGV)\n" + dropIfStale + "\nend\n" +
		"local function record_value(KEYS, ARGV)\n" + recordValue + "\nend\n" + keysLua + policyLua
	guard := strings.NewReplacer("SHADOWED", shadowed, "SHADOWS", shadows, "JUDGE", "\n"+policies).Replace(guardLua)
	whole := "local " + shadowed + " = (function()\n" + guard + lua + "\nreturn " + shadows + " end)();"
	return regexp.MustCompile(`\n\s*(--.*\n\s*)*`).ReplaceAllString(whole, " ")
}

// A scriptGuard is the guard of EVAL's scripts. It may hold the rules, so that calls need not carry them.
type scriptGuard struct{ lua, digest string }

var (
	guardTemplate = guardWith("enter(KEYS, ARGV) if rules == '' then rules = 'RULES' end")
	// bareGuard takes its rules from each call.
	bareGuard = newScriptGuard("")
)

// newScriptGuard takes the rules as JSON, which has no control characters.
func newScriptGuard(rules string) *scriptGuard {
	lua := strings.Replace(guardTemplate, "RULES", strings.NewReplacer(`\`, `\\`, `'`, `\'`).Replace(rules), 1)
	return &scriptGuard{lua, digestOf(lua)}
}

// before puts the guard at the start of a script's first line of Lua.
func (g *scriptGuard) before(source string) (string, error) {
	if !strings.HasPrefix(source, "#!") {
		return g.lua + source, nil
	}
	shebang, rest, ended := strings.Cut(source, "\n")
	if !ended {
		return "", resp.Error("ERR Invalid script shebang")
	} else if engine := strings.Fields(shebang)[0]; !strings.EqualFold(engine, "#!lua") {
		return "", resp.Errorf("ERR Unexpected engine in script shebang: %s; Tiercel can guard only Lua", engine)
	}
	return shebang + "\n" + g.lua + rest, nil
}

func digestOf(source string) string {
	sum := sha1.Sum([]byte(source)) //nolint:gosec // as above
	return hex.EncodeToString(sum[:])
}
