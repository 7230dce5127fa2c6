package commandinfo

import (
	"slices"
	"strings"

	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/resp"
	"github.com/tiercel-cache/tiercel/internal/store"
)

// The upstream is every sidecar's, so no client of one may change its role, its files or who can reach it.

// restrictedCommands are refused by name, whatever the upstream says of them.
var restrictedCommands = []string{"replicaof", "slaveof", "failover", "trimslots", "sflush", "restore-asking", "module|load", "module|loadex", "module|unload"}

// restrictedName returns the one of them that a request's first two words name, or "".
func restrictedName(name, word string) string {
	for _, restricted := range restrictedCommands {
		if first, second, nested := strings.Cut(restricted, "|"); first == name && (!nested || second == word) {
			return restricted
		}
	}
	return ""
}

func errNeedsDirectConnection(name string) resp.Error {
	return resp.Error("ERR " + strings.ToUpper(strings.ReplaceAll(name, "|", " ")) + " is not relayed; it needs a direct connection to the upstream")
}

// Settings are matched by the parts of their names, so as to take in those of modules and later versions.
var (
	restrictedPrefixes = []string{
		"replica", "slave", "master", "primary", "import-mode", "cluster-", // its role
		"requirepass", "protected-mode", "enable-", "port", "bind", "unixsocket", "tls-", "rdma-", // who can reach it
	}
	restrictedSuffixes = []string{"file", "filename", "dir", "dirname", "directory", "folder", "path"}
)

func isRestrictedSetting(name string) bool {
	return slices.ContainsFunc(restrictedPrefixes, func(prefix string) bool { return strings.HasPrefix(name, prefix) }) ||
		slices.ContainsFunc(restrictedSuffixes, func(suffix string) bool { return strings.HasSuffix(name, suffix) })
}

// CheckRestrictions refuses what the command table has and the upstream must not be sent.
func CheckRestrictions(call *store.Call) error {
	switch call.Spec {
	case command.Debug, command.ConfigRewrite:
		return errNeedsDirectConnection(call.Spec.Name)
	case command.ConfigSet:
		for pair := range slices.Chunk(call.Args[2:], 2) {
			if name := strings.ToLower(string(resp.BeforeNUL(pair[0]))); isRestrictedSetting(name) {
				return errNeedsDirectConnection("config set " + commandWord([]byte(name)))
			}
		}
	}
	return nil
}

// IsNeverRelayed reports whether a command would turn a connection into something else.
func IsNeverRelayed(name string) bool {
	return slices.Contains([]string{"sync", "psync", "replconf", "asking", "client", "acl", "post", "host:"}, name)
}
