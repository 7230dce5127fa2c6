package role

import (
	"cmp"
	"errors"
	"strings"
	"testing"

	"github.com/go-sql-driver/mysql"
)

// shown returns the rows of SHOW VARIABLES or SHOW STATUS for "name=value name=value".
func shown(pairs string) (rows []Record) {
	for pair := range strings.FieldsSeq(pairs) {
		name, value, _ := strings.Cut(pair, "=")
		rows = append(rows, Record{"variable_name": name, "value": value})
	}
	return rows
}

// listed returns the rows of groupQuery.
func listed(states, backlog string) (rows []Record) {
	for state := range strings.FieldsSeq(states) {
		rows = append(rows, Record{"own": "0", "state": state, "backlog": "99"})
	}
	if len(rows) > 0 {
		rows[0]["own"], rows[0]["backlog"] = "1", backlog
	}
	return rows
}

func TestRoles(t *testing.T) {
	const (
		mySQL   = "version=8.4.2 innodb_read_only=OFF "
		mariaDB = "version=10.11.9-MariaDB wsrep_provider=none gtid_slave_pos= "
		group   = mySQL + "group_replication_group_name=aaaa group_replication_single_primary_mode="
		galera  = mariaDB + "wsrep_provider=/usr/lib/galera/libgalera_smm.so "
		idle    = "Slaves_running=0 Slave_heartbeat_period=0.000 Com_change_master=0 "
	)
	for _, c := range []struct {
		variables, counters string
		members             string // their states, the server's own first
		backlog             string
		channel, denied     bool
		want, ifDeclared    string // part of the refusal, if there is one
	}{
		{variables: mySQL + "read_only=OFF"},
		{variables: mySQL + "read_only=0"},
		{variables: mySQL + "read_only=ON", want: "SET GLOBAL read_only = OFF"},
		{variables: mySQL + "read_only=1", want: "read-only"},
		{variables: "version=12.0.2-MariaDB read_only=OFF"},
		{variables: "version=12.0.2-MariaDB read_only=ON", want: "read-only"},
		{variables: "version=12.0.2-MariaDB read_only=NO_LOCK_NO_ADMIN", want: "read-only"},
		{variables: mySQL + "innodb_read_only=ON", want: "reader endpoint", ifDeclared: "reader endpoint"},

		{variables: mySQL, channel: true, want: "replica of db:3306"},
		{variables: mySQL, channel: true, want: "RESET REPLICA ALL"},
		{variables: mariaDB, channel: true, want: "RESET SLAVE ALL"},
		{variables: mariaDB + "read_only=ON", channel: true, want: "replica of", ifDeclared: "replica of"},
		{variables: mySQL, denied: true, want: "GRANT REPLICATION SLAVE, REPLICATION CLIENT"},

		{variables: mariaDB, denied: true, counters: idle},
		{variables: mariaDB, denied: true, counters: idle + "Slaves_running=2", want: "is a replica"},
		{variables: mariaDB, denied: true, counters: idle + "Slave_heartbeat_period=30.000", want: "GRANT SLAVE MONITOR"},
		{variables: mariaDB, denied: true, counters: idle + "Com_change_master=1", want: "GRANT SLAVE MONITOR"},
		{variables: mariaDB + "gtid_slave_pos=0-1-7", denied: true, counters: idle, want: "GRANT SLAVE MONITOR"},
		{variables: mariaDB + "gtid_slave_pos=0-1-7"},

		{variables: mySQL + "group_replication_group_name= group_replication_single_primary_mode=OFF"},
		{variables: group + "ON read_only=OFF", members: "ONLINE ONLINE UNREACHABLE", backlog: "0"},
		{variables: group + "ON read_only=OFF", members: "ONLINE", channel: true, want: "replica of"},
		{variables: group + "ON read_only=OFF", members: "ONLINE UNREACHABLE UNREACHABLE", want: "majority", ifDeclared: "majority"},
		{variables: group + "ON read_only=OFF", members: "ONLINE UNREACHABLE", want: "majority", ifDeclared: "majority"},
		{variables: group + "ON read_only=OFF", members: "ONLINE ONLINE", backlog: "7", want: "still applying", ifDeclared: "still applying"},
		{variables: group + "ON read_only=OFF", members: "OFFLINE", want: "not online"},
		{variables: group + "ON read_only=OFF", want: "not online"},
		{variables: group + "ON read_only=ON", want: "not the primary", ifDeclared: "not the primary"},
		{variables: group + "OFF read_only=OFF", want: "multi-primary"},
		{variables: galera, want: "Galera"},
		{variables: galera + "read_only=ON", want: "Galera", ifDeclared: "Galera"},
	} {
		for declared, want := range map[bool]string{false: c.want, true: c.ifDeclared} {
			checker := Checker{Declared: declared, Query: func(query string) ([]Record, error) {
				switch {
				case query == roleVariablesQuery:
					return shown(c.variables), nil
				case query == replicaCountersQuery:
					return shown(c.counters), nil
				case query == groupQuery:
					return listed(c.members, c.backlog), nil
				case c.denied:
					return nil, &mysql.MySQLError{Number: 1227}
				case c.channel:
					return []Record{{"master_host": "db", "master_port": "3306"}}, nil
				}
				return nil, nil
			}}
			for range 2 { // the second remembers a denial
				_, err := checker.Check()
				if _, refused := errors.AsType[*Error](err); (want == "") != (err == nil) || err != nil && (!refused || !strings.Contains(err.Error(), want)) {
					t.Errorf("%+v, declared %t: got %v, want %s", c, declared, err, cmp.Or(want, "no error"))
				}
			}
		}
	}
}

// The server is never a primary here, though the answers to one check add up to that.
func TestReplicaThatIsDetachedDuringACheck(t *testing.T) {
	readOnly := "OFF"
	c := Checker{Query: func(query string) ([]Record, error) {
		if query != roleVariablesQuery {
			readOnly = "ON" // and its channel has been reset
			return nil, nil
		}
		return []Record{{"variable_name": "version", "value": "8.4.2"}, {"variable_name": "read_only", "value": readOnly}}, nil
	}}
	if _, err := c.Confirm(false); err == nil || !strings.Contains(err.Error(), "read-only") {
		t.Errorf("got %v, want it refused as read-only", err)
	}
}
