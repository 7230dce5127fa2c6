package testenv

import (
	"database/sql"
	"fmt"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"

	_ "github.com/go-sql-driver/mysql" // registers the driver
)

// Databases lists the flavors that speak MySQL's protocol.
var Databases = []Flavor{MySQL, MariaDB}

// Database is an empty schema on MySQL with stock settings, or on MariaDB with
// a ROW binlog.
type Database struct {
	Flavor Flavor
	Addr   string
	Schema string
	// User has only SELECT on Schema and the two replication grants.
	User, Password string
	// DB has every privilege, uses Schema and takes several statements at once.
	DB *sql.DB

	t      T
	server *Server // nil when shared
}

// StartDatabase starts a server for this test alone, which the test may stop
// or reconfigure. The flags go to the server as they are: "--gtid-mode=ON".
func StartDatabase(t T, flavor Flavor, flags ...string) *Database {
	t.Helper()
	m, err := launchMysqld(flavor, flavor.Program(t, serverPrograms[flavor]), flags)
	must(t, err)
	m.own(t)
	db := newSchema(t, flavor, m, "shop")
	db.server = m.Server
	return db
}

var (
	sharedServers sync.Map // Flavor to func() (*mysqld, error)
	sharedSchemas atomic.Int64
)

// SharedDatabase returns a new schema on a server that lasts as long as this
// process. Tests share its binlog and must leave its global settings alone.
func SharedDatabase(t T, flavor Flavor) *Database {
	t.Helper()
	program := flavor.Program(t, serverPrograms[flavor])
	once, _ := sharedServers.LoadOrStore(flavor, sync.OnceValues(func() (*mysqld, error) {
		return launchMysqld(flavor, program, nil)
	}))
	m, err := once.(func() (*mysqld, error))()
	must(t, err)
	return newSchema(t, flavor, m, "shop"+strconv.FormatInt(sharedSchemas.Add(1), 10))
}

// EachDatabase runs body as a subtest on each flavor's SharedDatabase.
func EachDatabase(t *testing.T, body func(*testing.T, *Database)) {
	t.Helper()
	for _, flavor := range Databases {
		t.Run(string(flavor), func(t *testing.T) { body(t, SharedDatabase(t, flavor)) })
	}
}

// EachOwnDatabase runs body as a subtest on each flavor's StartDatabase.
func EachOwnDatabase(t *testing.T, body func(*testing.T, *Database), flags ...string) {
	t.Helper()
	for _, flavor := range Databases {
		t.Run(string(flavor), func(t *testing.T) { body(t, StartDatabase(t, flavor, flags...)) })
	}
}

func newSchema(t T, flavor Flavor, m *mysqld, schema string) *Database {
	t.Helper()
	db := &Database{Flavor: flavor, Addr: m.Addr, User: readerUser, Password: m.password, t: t}
	setup := db.openAdmin()
	defer setup.Close()
	_, err := setup.Exec(fmt.Sprintf("CREATE DATABASE %[1]s; SET sql_log_bin = 0; GRANT SELECT ON %[1]s.* TO %[2]s", schema, readerUser))
	must(t, err)
	db.Schema = schema
	db.DB = db.openAdmin()
	t.Cleanup(func() { _ = db.DB.Close() })
	return db
}

func (db *Database) openAdmin() *sql.DB {
	db.t.Helper()
	pool, err := sql.Open("mysql", db.AdminDSN()+"?multiStatements=true&interpolateParams=true")
	must(db.t, err)
	pool.SetMaxIdleConns(16)
	return pool
}

// URL returns the mysql:// address to give Tiercel, as User.
func (db *Database) URL() string { return db.URLVia(db.Addr) }

// URLVia is URL through another address, such as a Relay's.
func (db *Database) URLVia(addr string) string {
	return fmt.Sprintf("mysql://%s:%s@%s/%s", db.User, db.Password, addr, db.Schema)
}

// DSN is URL in go-sql-driver's form, without parameters.
func (db *Database) DSN() string { return db.dsn(db.User) }

// AdminDSN is DSN for the account that has every privilege.
func (db *Database) AdminDSN() string { return db.dsn(adminUser) }

func (db *Database) dsn(user string) string {
	return fmt.Sprintf("%s:%s@tcp(%s)/%s", user, db.Password, db.Addr, db.Schema)
}

// Exec runs statements on DB and fails the test on an error. They share one
// pooled session, so restore any session variable that they set.
func (db *Database) Exec(statements string, args ...any) {
	db.t.Helper()
	if _, err := db.DB.Exec(statements, args...); err != nil {
		db.t.Fatalf("%s: %.300s: %v", db.Flavor, statements, err)
	}
}

// Server returns the process, to stop, kill or restart. It fails the test on a
// shared database.
func (db *Database) Server() *Server {
	db.t.Helper()
	if db.server == nil {
		db.t.Fatalf("testenv: other tests share this server; use StartDatabase or EachOwnDatabase")
	}
	return db.server
}
