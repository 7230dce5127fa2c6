package readthrough

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/tiercel-cache/tiercel/e2e/testenv"
)

func (r *rig) reload(settings string) {
	r.t.Helper()
	r.check(os.WriteFile(r.ConfigFile, []byte(patient(settings)), 0o600))
	r.check(r.Reload(r.t.Context()))
}

func TestAMissingDatabaseCostsOnlyThePoliciesKeys(t *testing.T) {
	eachDatabase(t, shopTable, func(t *testing.T, db *testenv.Database) {
		engineAndFleet(t, func(t *testing.T, store string) {
			admin, err := db.DB.Conn(t.Context()) // no other can be opened while the database is missing
			if err != nil {
				t.Fatal(err)
			}
			defer admin.Close()
			if _, err := admin.ExecContext(t.Context(), "DROP DATABASE "+db.Schema); err != nil {
				t.Fatal(err)
			}
			r := launch(t, db, db.URL(), store+`policies: [{key: "shop:<id>", table: shop, load: json}]`)
			r.awaitReply("SET session x", "OK")
			r.wantWithin("GET shop:1", db.Schema)
			r.equal("readiness is held back", r.ReadThrough.Ready() != nil, true)

			_, err = admin.ExecContext(t.Context(),
				fmt.Sprintf("CREATE DATABASE %s; USE %[1]s; CREATE TABLE shop (id INT PRIMARY KEY); INSERT INTO shop VALUES (1)", db.Schema))
			r.check(err)
			r.awaitReply("GET shop:1", `{"id":1}`)
			r.await("readiness", func() bool { return r.ReadThrough.Ready() == nil })
		})
	})
}

func TestAPolicyThatDoesNotFitCostsOnlyItsKeys(t *testing.T) {
	const policies = `
policies:
  - {key: "stars:<id>", table: shop, load: value, columns: [stars], warm: true, bloom: true}
  - {key: "item:<id>", table: item}
  - {key: "item:<id>:shop", table: shop, load: value, columns: [name]}
  - {key: "shop:<id>", table: shop, load: value, columns: [name]}
`
	eachDatabase(t, shopTable, func(t *testing.T, db *testenv.Database) {
		engineAndFleet(t, func(t *testing.T, store string) {
			r := start(t, db, db.URL(), store+policies)
			wantErrors := func() {
				t.Helper()
				r.wantWithin("GET stars:1", "ERR", "stars:<id>", `no column "stars"`)
				r.wantWithin("GET item:1", "ERR", "item:<id>", "item does not exist")
				r.wantWithin("SET item:1 old", "ERR", "item does not exist")
				r.want("SET stars:mine x", "OK", "GET stars:mine", "x")
				r.wantKept("GET shop:1", "tea", "GET item:2:shop", "rice")
			}
			wantErrors()

			db.Exec("ALTER TABLE shop ADD stars INT DEFAULT 5; CREATE TABLE item (id INT PRIMARY KEY)")
			r.awaitReply("GET stars:1", "5")
			r.await("the copy to be kept", func() bool { return r.queriesOf(func() { r.do("GET stars:2") }) == 0 })
			r.await("a value to be kept", func() bool { return r.pipeline("SET item:1 old", "GET item:1") == "[OK old]" })

			r.commit("ALTER TABLE shop DROP stars; DROP TABLE item")
			wantErrors()

			r.reload(store + policies + `
  - {key: "a:<id>", table: gone, load: json}
  - {key: "b:<id>", table: shop, load: value, columns: [type_id]}`)
			r.wantWithin("GET a:1", "ERR", "gone does not exist")
			r.sync()
			r.wantKept("GET b:1", "10")
		})
	})
}

// Another privilege on the database shows the table, but none of its columns.
func TestAMissingSelectIsNamedAndItsGrantIsSeen(t *testing.T) {
	eachDatabase(t, shopTable, func(t *testing.T, db *testenv.Database) {
		user := "viewer_" + db.Schema
		db.Exec(fmt.Sprintf(`CREATE USER %[1]s IDENTIFIED BY '%s'; GRANT SHOW VIEW ON * TO %[1]s;
			GRANT REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO %[1]s`, user, db.Password))
		engineAndFleet(t, func(t *testing.T, store string) {
			r := start(t, db, strings.Replace(db.URL(), db.User, user, 1), store+shopNames)
			r.wantWithin("GET shop:1", "ERR", "GRANT SELECT")
			db.Exec("GRANT SELECT ON * TO " + user)
			defer db.Exec("REVOKE SELECT ON * FROM " + user)
			r.awaitReply("GET shop:1", "tea")
		})
	})
}

// The policy knows its key's type, but has no plan by which to find the row.
func TestWatchOfAKeyTooWideForAPolicyThatDoesNotFit(t *testing.T) {
	eachDatabase(t, shopTable, func(t *testing.T, db *testenv.Database) {
		engineAndFleet(t, func(t *testing.T, store string) {
			r := start(t, db, db.URL(), store+`policies: [{key: "stars:<id>", table: shop, load: value, columns: [stars]}]`)
			const key = "stars:99999999999"
			r.want("SET "+key+" x", "OK")
			r.equal("the transaction", r.pipeline("WATCH "+key, "MULTI", "GET "+key, "EXEC"), "[OK OK QUEUED [x]]")
		})
	})
}
