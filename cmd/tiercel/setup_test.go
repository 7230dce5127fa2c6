package main

import (
	"regexp"
	"strings"
	"testing"

	"github.com/tiercel-cache/tiercel/e2e/resptest"
	"github.com/tiercel-cache/tiercel/e2e/testenv"
)

const schemaSQL = `
CREATE TABLE user (id INT PRIMARY KEY, email VARCHAR(80) UNIQUE, name TEXT, passwordHash CHAR(60), api_token CHAR(8) UNIQUE,
	password_changed_at DATE, compass INT, avatar BLOB);
INSERT INTO user VALUES (1, 'ann@example.com', 'Ann', 'hush', 'hush', NULL, 3, 'png');
CREATE TABLE reading (at DATETIME, sensor INT, degrees INT, PRIMARY KEY (at, sensor));
INSERT INTO reading VALUES ('2024-02-29 13:00:00', 7, 21);
CREATE TABLE audit (line TEXT);
CREATE TABLE spaced ("the id" INT PRIMARY KEY);
CREATE VIEW everyone AS SELECT id FROM user;
CREATE TABLE "odd <*> ${X}" (id INT PRIMARY KEY, "null" INT, "a: b # ${Y}
- c" INT);
INSERT INTO "odd <*> ${X}" VALUES (1, 2, 3)`

func TestSetup(t *testing.T) {
	t.Parallel()
	testenv.EachOwnDatabase(t, func(t *testing.T, db *testenv.Database) {
		db.Exec(strings.ReplaceAll(schemaSQL, `"`, "`"))
		initLeadsToACachedRead(t, db)
		checksFixesWork(t, db)
		checkNamesThePoliciesFaults(t, db)
		checkExplainsAQuery(t, db)
		checkRefusesAReplica(t, db)
	})
}

func initLeadsToACachedRead(t *testing.T, db *testenv.Database) {
	password := "DB_PASSWORD=" + db.Password
	yaml, notes := run(t, 0, password, "init", "--mysql", strings.Replace(db.URL(), db.Password, "${DB_PASSWORD}", 1))
	contains(t, notes, "Wrote 4 policies for 3 tables.")
	contains(t, yaml, "#- passwordHash", "#- avatar", `#- key: "user_by_api_token:<api_token>"`, "(table audit): it has no primary or unique key", "(table spaced)")
	file := writeFile(t, yaml)
	report, _ := run(t, 0, password, "check", "--config", file)
	contains(t, report, "4 policies fit the database")

	p := start(t, password, "TIERCEL_MYSQL_QUERY_TIMEOUT=30s", "--config", file)
	run(t, 0, "ready", "--config", file, "--admin", p.admin, "--wait", "30s")
	client := resptest.Dial(t, p.addr)
	client.Play(`
		GET user:1                            => "{\"id\":1,\"email\":\"ann@example.com\",\"name\":\"Ann\",\"password_changed_at\":null,\"compass\":3}"
		GET user_by_email:ann@example.com     => "{\"id\":1,...
		GET "reading:2024-02-29 13:00:00|7"   => "{\"at\":...
		GET odd_______X_:1                    => "{\"id\":1,\"null\":2,\"a: b # ${Y}\\n- c\":3}"`)
	await(t, `"state" "cached"`, func() string { return client.Do("GET user:1") + client.Do("CACHE.EXPLAIN user:1") })
	db.Exec("UPDATE user SET name = 'Bea'")
	client.Await("GET user:1", "Bea")

	// A password that is given as it is stays out of the file, and the same flag then stands in for it.
	again, notes := run(t, 0, "init", "--mysql", db.URL())
	if again != yaml || strings.Contains(again+notes+report+p.log(), db.Password) {
		t.Errorf("the file differs, or the password was printed:\n%s%s", again, notes)
	}
	contains(t, notes, "set DB_PASSWORD")
	run(t, 0, "check", "--config", file, "--mysql", db.URL())
	one, _ := run(t, 0, "TIERCEL_MYSQL_URL="+db.URL(), "init", "reading")
	if contains(t, one, `url: "${TIERCEL_MYSQL_URL}"`, "table: reading"); strings.Contains(one, "table: user") {
		t.Errorf("want only the table named:\n%s", one)
	}
}

// checksFixesWork runs the statements that check prints, until it finds nothing.
func checksFixesWork(t *testing.T, db *testenv.Database) {
	db.Exec("SET GLOBAL binlog_format = 'MIXED', GLOBAL binlog_row_image = 'MINIMAL'")
	check := []string{"check", "--mysql", "mysql://newcomer:PASSWORD@" + db.Addr + "/shop", "--config",
		writeFile(t, "policies: [{key: 'c:<compass>', table: user, load: rows, columns: [compass]}]")}
	statement := regexp.MustCompile(`(?m)(CREATE USER|GRANT|SET|ALTER) .*;$`)
	step := func(status int, skipped string, want ...string) {
		t.Helper()
		report, _ := run(t, status, check...)
		contains(t, report, want...)
		for _, sql := range statement.FindAllString(report, -1) {
			if skipped == "" || !strings.HasPrefix(sql, skipped) {
				db.Exec(sql)
			}
		}
	}
	step(1, "GRANT", "refuses the login", "RDS:")
	step(1, "GRANT REPLICATION", "may not read it", "may not read the binlog", "binlog_format is MIXED", "binlog_row_image is MINIMAL",
		"ParameterName=binlog_format,ParameterValue=ROW")
	db.Exec("GRANT REPLICATION CLIENT ON *.* TO newcomer") // only the stream itself is still denied
	step(1, "", "may not read the binlog", "each miss scans shop.user")
	if report, _ := run(t, 0, check...); strings.Contains(report, "warning") {
		t.Errorf("the fixes left:\n%s", report)
	}
}

func checkExplainsAQuery(t *testing.T, db *testenv.Database) {
	db.Exec("CREATE TABLE post (id INT PRIMARY KEY, author INT, sensor CHAR(2))")
	check := []string{"check", "--mysql", db.URL(), "--config", writeFile(t, `
policies:
  - key: "post:<id>"
    load: rows
    query: SELECT u.name FROM post p JOIN user u ON u.id = p.author JOIN reading r ON r.sensor = p.sensor WHERE p.id = <id>
    invalidate_on: [{table: post}]`)}
	report, _ := run(t, 0, check...)
	contains(t, report, "shop.post (id, author, sensor) drops post:<id>: as p, its id = <id>",
		"shop.user (id, name) drops post:<id>: as u, it is joined to post, whose id = <id>", "lookup: SELECT DISTINCT t1.`id`",
		"a change to shop.reading drops all its keys: as r, its sensor (int", "remove invalidate_on")
	db.Exec(regexp.MustCompile("ALTER TABLE `shop`.`post` ADD INDEX .`author`.").FindString(report))
	if report, _ = run(t, 0, check...); strings.Contains(report, "ADD INDEX") {
		t.Errorf("the index is still missed:\n%s", report)
	}
}

func checkNamesThePoliciesFaults(t *testing.T, db *testenv.Database) {
	db.Exec("CREATE DATABASE hr; CREATE TABLE hr.pay (id INT PRIMARY KEY)")
	report, complaint := run(t, 1, "check", "--mysql", db.URL(), "--config", writeFile(t, `
policies:
  - {key: "a:<id>", table: usr, load: json}
  - {key: "b:<uid>", table: user, load: json}
  - {key: "c:<id>", table: hr.pay}
  - {key: "d:<id>", table: user}`))
	contains(t, report, "shop.usr does not exist", `has no column "uid"`, "GRANT SELECT ON `hr`.`pay` TO `"+db.User+"`@`%`;", "1 policy fits")
	contains(t, complaint, "found 3 problems")
}

func checkRefusesAReplica(t *testing.T, db *testenv.Database) {
	nobody := testenv.StartRelay(t, db.Addr)
	nobody.Refuse()
	host, port, _ := strings.Cut(nobody.Addr, ":")
	replicate := "CHANGE MASTER TO MASTER_HOST = '" + host + "', MASTER_PORT = " + port + "; START SLAVE"
	if db.Flavor == testenv.MySQL {
		replicate = strings.NewReplacer("CHANGE MASTER", "CHANGE REPLICATION SOURCE", "MASTER", "SOURCE", "SLAVE", "REPLICA").Replace(replicate)
	}
	db.Exec("SET GLOBAL read_only = 1; " + replicate)
	report, _ := run(t, 1, "check", "--mysql", db.URL())
	contains(t, report, "the server is a replica", "not the reader endpoint")
	report, _ = run(t, 1, "check", "--mysql", db.URLVia(nobody.Addr))
	contains(t, report, "cannot connect", "security group")
}

func TestInitWorksWithoutABinlogAndSaysSo(t *testing.T) {
	t.Parallel()
	db := testenv.StartDatabase(t, testenv.MariaDB, "--skip-log-bin")
	db.Exec("CREATE TABLE shop (id INT PRIMARY KEY)")
	yaml, notes := run(t, 0, "init", "--mysql", db.URL())
	contains(t, yaml, `  - key: "shop:<id>"`)
	contains(t, notes, "the binlog is off", "--backup-retention-period 1")
}

func TestCheckOfTheEngine(t *testing.T) {
	t.Parallel()
	file := writeFile(t, "policies: [{key: 'config:*'}]")
	report, _ := run(t, 1, "check", "--dir", file+"/data")
	contains(t, report, "cannot be written to", "--persistence none")
	_, complaint := run(t, 1, "check", "--config", writeFile(t, "redis_conf: [maxclients many]"))
	contains(t, complaint, "redis_conf[0]")
}

func TestCheckOfAnUpstream(t *testing.T) {
	t.Parallel()
	database := shopDatabase(t).URL()
	t.Run("standalone", func(t *testing.T) {
		server := testenv.StartRedis(t, testenv.Redis)
		checkUpstreamsFixes(t, database, server.URL(), "standalone", server)
	})
	t.Run("sentinel", func(t *testing.T) {
		group := testenv.StartSentinels(t, testenv.Redis)
		checkUpstreamsFixes(t, database, group.URL(), "sentinel", group.Primary, group.Replica)
		report, _ := run(t, 1, "check", "--upstream", group.URL()+"-misspelt")
		contains(t, report, "PROBLEM", "cache-misspelt", "the service's name")
	})
	t.Run("cluster", func(t *testing.T) {
		cluster := testenv.StartCluster(t, testenv.Redis)
		checkUpstreamsFixes(t, database, cluster.URL(), "cluster", cluster.Shards[2].Primary, cluster.Shards[1].Primary, cluster.Shards[0].Primary)
	})
}

// checkUpstreamsFixes takes rights away on the first node alone, and runs the fixes that check prints.
func checkUpstreamsFixes(t *testing.T, database, url, topology string, nodes ...*testenv.RedisServer) {
	for _, node := range nodes {
		node.Do("ACL", "SETUSER", "cache", "on", ">hush", "~*", "&*", "+@all")
	}
	nodes[0].Do("ACL", "SETUSER", "cache", "-@scripting", "-client|tracking")
	check := func(status int, password string) string {
		t.Helper()
		report, _ := run(t, status, "TIERCEL_UPSTREAM_TIMEOUT=30s", "check", "--config", writeFile(t, "policies: [{key: 'config:*'}]"),
			"--upstream", strings.Replace(url, "//", "//cache:"+password+"@", 1), "--mysql", database)
		return report
	}
	contains(t, check(1, "hash"), "refused the user or password", "ElastiCache:")
	report := check(1, "hush")
	contains(t, report, "the upstream answers: "+topology, "PROBLEM  the upstream refuses EVAL", "L1 stays off", nodes[0].Addr)
	for _, fix := range regexp.MustCompile(`ACL SETUSER [^,]+`).FindAllString(report, -1) {
		nodes[0].Do(strings.Fields(fix)...)
	}
	if report = check(0, "hush"); strings.Contains(report, "warning") || nodes[0].Do("DBSIZE") != "0" {
		t.Errorf("check wrote a key, or the fixes left:\n%s", report)
	}
}
