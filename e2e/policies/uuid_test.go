package policies

import (
	"strings"
	"testing"

	"github.com/tiercel-cache/tiercel/e2e/resptest"
	"github.com/tiercel-cache/tiercel/e2e/testenv"
)

func TestAChangeNamesTheKeyOfAConvertedUUID(t *testing.T) {
	uuids := strings.NewReplacer("ANN", "6ccd780c-baba-1026-9564-5b8c656024db", "BO", "ff000001-0002-1003-8004-000000000005", "HEX", "6CCD780CBABA102695645B8C656024DB")
	for _, fleet := range []bool{false, true} {
		r := newRig(t, testenv.MySQL, fleet)
		r.db.Exec(uuids.Replace(`CREATE TABLE team (id INT PRIMARY KEY);
			CREATE TABLE u (id BINARY(16) PRIMARY KEY, plain VARBINARY(16), name CHAR(3), team INT, FOREIGN KEY (team) REFERENCES team (id) ON DELETE CASCADE);
			INSERT INTO team VALUES (1), (2);
			INSERT INTO u VALUES (UUID_TO_BIN('ANN', 1), UUID_TO_BIN('ANN'), 'Ann', 1), (UUID_TO_BIN('BO', 1), UUID_TO_BIN('BO'), 'Bo', 2)`))
		r.start(`
policies:
  - {key: "swapped:<id>", load: value, query: "SELECT name FROM u WHERE id = UUID_TO_BIN(<id>, 1)"}
  - {key: "plain:<id>", load: value, query: "SELECT name FROM u WHERE plain = UUID_TO_BIN(<id>)"}
  - {key: "both:<id>", load: value, query: "SELECT name FROM u WHERE id = UUID_TO_BIN(<id>, 1) AND plain = UUID_TO_BIN(<id>)"}
`)
		ann, bo := uuids.Replace("MGET swapped:ANN swapped:{ANN} swapped:HEX plain:ANN both:ANN => "), uuids.Replace(`MGET swapped:BO plain:BO => ["Bo" "Bo"]`)
		r.wantKept(ann + `["Ann" "Ann" "Ann" "Ann" "Ann"]` + "\n" + bo)
		r.commit("UPDATE u SET name = 'Al' WHERE name = 'Ann'")
		r.wantCached(bo)
		r.wantKept(ann + `["Al" "Al" "Al" "Al" "Al"]`)
		r.commit("DELETE FROM team WHERE id = 1")
		r.wantCached(uuids.Replace(`GET swapped:BO => "Bo"`))
		r.want(ann + "[nil nil nil nil nil]")
	}
}

func TestAConvertedUUIDIsAnnouncedAsText(t *testing.T) {
	const uuid = "6ccd780c-baba-1026-9564-5b8c656024db"
	for _, fleet := range []bool{false, true} {
		r := newRig(t, testenv.MySQL, fleet)
		r.db.Exec("CREATE TABLE u (id BINARY(16) PRIMARY KEY, n INT)")
		r.start(`
policies:
  - {key: "one:<id>", load: value, publish: one, query: "SELECT n FROM u WHERE id = UUID_TO_BIN(<id>, 1)"}
  - {key: "over:<id>:<n>", load: value, publish: over, query: "SELECT n FROM u WHERE id = UUID_TO_BIN(<id>, 1) AND n > <n>"}
`)
		r.commit("INSERT INTO u VALUES (UUID_TO_BIN(UUID()), 0)")
		one, over := resptest.Dial(t, r.sidecars[0].Addr), resptest.Dial(t, r.sidecars[0].Addr)
		one.Play(`SUBSCRIBE one => ["subscribe" "one" 1]`)
		over.Play(`SUBSCRIBE over => ["subscribe" "over" 1]`)
		r.commit("INSERT INTO u VALUES (UUID_TO_BIN('" + uuid + "', 1), 1)")
		one.Expect(`["message" "one" "one:` + uuid + `"]`)
		over.Expect(`["message" "over" "over:` + uuid + `:*"]`)
	}
}
