package schema

import (
	"strings"
	"testing"

	"github.com/tiercel-cache/tiercel/sync/source"
)

func TestLooksSecret(t *testing.T) {
	for text, want := range map[string]bool{
		"user password_hash char": true, "user apiKey char": true, "user passenger char": false, "user token_id int": false,
		"api_keys key char": true, "api_keys id int": false, "api_keys created datetime": false, "UserSessions data json": true,
		"sessions id char": true, "otps code int": true, "monkeys name char": false, "obsessions name char": false, "pin title char": false,
		"office secretary char": false, "secretaries name char": false, "app secretaccesskey char": true,
		"chat token_count int": false, "chat totalTokens int": false, "user push_tokens json": true,
	} {
		words := strings.Fields(text)
		table := &Table{Name: source.TableName{Table: words[0]}}
		if got := table.LooksSecret(&Column{Name: words[1], Type: words[2], Kind: kinds[words[2]]}); got != want {
			t.Errorf("%s: got %t", text, got)
		}
	}
}
