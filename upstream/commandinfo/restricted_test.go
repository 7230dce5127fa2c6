package commandinfo

import (
	"strings"
	"testing"
)

func TestRestrictedSettings(t *testing.T) {
	for want, names := range map[bool]string{
		true:  "dir dbfilename appendfilename appenddirname logfile aclfile tls-ca-cert-dir cluster-config-file search-extload-path replicaof masterauth port",
		false: "maxmemory maxmemory-policy notify-keyspace-events save appendonly appendfsync repl-backlog-size min-replicas-to-write timeout",
	} {
		for name := range strings.FieldsSeq(names) {
			if isRestrictedSetting(name) != want {
				t.Errorf("%s: want %v", name, want)
			}
		}
	}
}
