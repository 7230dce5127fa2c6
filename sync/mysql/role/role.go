// Package role checks that a server is a primary, since the rows of any other may be stale.
package role

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/tiercel-cache/tiercel/sync/mysql/schema"
)

// ReplicationGrants are the privileges that following the binlog needs, as GRANT takes them.
const ReplicationGrants = "REPLICATION SLAVE, REPLICATION CLIENT ON *.*"

// Error says why a server may lack commits that were made on another.
// Neither its log nor its rows can be trusted then.
type Error struct {
	Cause string
	// Grants are the privileges that the check lacks, if that is the cause, as in "SELECT ON a.b".
	Grants []string
	// Remedy is the way out if this server is meant to be the primary, or "".
	Remedy string
	// Declarable says that mysql.is_primary would overrule the cause.
	Declarable bool
}

// Alternatives lists what may be done instead of pointing mysql.url at another server.
func (e *Error) Alternatives() (fixes []string) {
	if e.Remedy != "" {
		fixes = append(fixes, "if this is the primary, "+e.Remedy)
	}
	if e.Declarable {
		fixes = append(fixes, "if the cached tables are written only on this server, set mysql.is_primary: true")
	}
	return fixes
}

func (e *Error) Error() string {
	if len(e.Grants) > 0 {
		return e.Cause + ": run GRANT " + strings.Join(e.Grants, " and GRANT ") + " TO the user in mysql.url"
	}
	fixes := append([]string{"point mysql.url at the primary"}, e.Alternatives()...)
	return e.Cause + ", so its rows may be stale: " + strings.Join(fixes, "; or, ")
}

// Record is one row of a result, or the whole of SHOW STATUS or SHOW VARIABLES, by lower-case name.
type Record map[string]string

// isOn reads a switch, which servers print as a number or as a word. MariaDB 12 has several words for on.
func isOn(value string) bool { return value != "" && value != "0" && !strings.EqualFold(value, "OFF") }

// SHOW leaves out the variables that a server lacks, where SELECT would fail.
const (
	roleVariablesQuery = `SHOW GLOBAL VARIABLES WHERE Variable_name IN ('version', 'read_only', 'innodb_read_only', 'gtid_slave_pos',
		'wsrep_provider', 'group_replication_group_name', 'group_replication_single_primary_mode')`
	replicaCountersQuery = `SHOW GLOBAL STATUS WHERE Variable_name IN ('Slaves_running', 'Slave_heartbeat_period', 'Com_change_master')`
)

const (
	membersTable     = "performance_schema.replication_group_members"
	memberStatsTable = "performance_schema.replication_group_member_stats"
	groupQuery       = "SELECT MEMBER_ID = @@server_uuid AS own, MEMBER_STATE AS state, COUNT_TRANSACTIONS_REMOTE_IN_APPLIER_QUEUE AS backlog FROM " +
		membersTable + " LEFT JOIN " + memberStatsTable + " USING (MEMBER_ID)"
)

// Checker finds out whether a server is a primary.
type Checker struct {
	Query func(string) ([]Record, error)
	// Declared is the user's word that the watched tables are written only here.
	Declared bool
	// channelsDenied spares the server a denial at each check. A session's global privileges do not change.
	channelsDenied bool
}

// Confirm is Check, made twice before it accepts a server that was not known to be a primary just now.
// A check takes several queries, so it can see a replica writable, and then without its channel once
// it has been made read-only.
func (c *Checker) Confirm(wasPrimary bool) (readOnly bool, err error) {
	readOnly, err = c.Check()
	if err != nil || wasPrimary {
		return readOnly, err
	}
	return c.Check()
}

// Check returns an *Error unless the server is a primary. Any other error means that it could not be asked.
func (c *Checker) Check() (readOnly bool, err error) {
	variables, err := c.values(roleVariablesQuery)
	if err != nil {
		return false, err
	}
	if isOn(variables["innodb_read_only"]) {
		return true, &Error{Cause: "the server is a replica or a reader endpoint (innodb_read_only is on)"}
	}
	readOnly = isOn(variables["read_only"])
	err = c.checkCluster(variables, readOnly)
	if err == nil && (readOnly || !c.Declared) {
		err = c.checkChannels(variables)
	}
	if refusal, refused := errors.AsType[*Error](err); refused {
		refusal.Declarable = refusal.Declarable && !readOnly
		if refusal.Declarable && c.Declared {
			return false, nil
		}
	}
	if err == nil && readOnly && !c.Declared {
		err = &Error{Cause: "the server is read-only, as a replica or a former primary is", Remedy: "run SET GLOBAL read_only = OFF", Declarable: true}
	}
	return readOnly, err
}

func (c *Checker) checkCluster(variables Record, readOnly bool) error {
	switch provider := variables["wsrep_provider"]; {
	case provider != "" && !strings.EqualFold(provider, "none"):
		return &Error{Cause: "the server is a Galera node, which applies the other nodes' commits late", Declarable: true}
	case variables["group_replication_group_name"] == "":
		return nil
	case !isOn(variables["group_replication_single_primary_mode"]):
		return &Error{Cause: "the server is in a multi-primary Group Replication group, and applies the other members' commits late", Declarable: true}
	case readOnly: // the group makes it so, also when a member leaves
		return &Error{Cause: "the server is not the primary of its Group Replication group"}
	}
	return c.checkGroupPrimary()
}

// checkGroupPrimary looks further at a writable member of a single-primary group. It stays writable
// while a majority elects another, and may become so before it has applied its predecessor's commits.
func (c *Checker) checkGroupPrimary() error {
	members, err := c.Query(groupQuery)
	if schema.ErrorNumber(err) == mysql.ER_TABLEACCESS_DENIED_ERROR {
		return &Error{Cause: "the members of the server's Group Replication group may not be read", Grants: []string{"SELECT ON " + membersTable, "SELECT ON " + memberStatsTable}}
	}
	if err != nil {
		return fmt.Errorf("checking the server's group: %w", err)
	}
	var own Record
	unreachable := 0
	for _, member := range members {
		if isOn(member["own"]) {
			own = member
		}
		if member["state"] == "UNREACHABLE" {
			unreachable++
		}
	}
	switch {
	case own["state"] != "ONLINE":
		return &Error{Cause: "the server is not online in its Group Replication group", Remedy: "run START GROUP_REPLICATION", Declarable: true}
	case 2*unreachable >= len(members):
		return &Error{Cause: "the server cannot reach a majority of its Group Replication group", Remedy: "restore the group's quorum"}
	case isOn(own["backlog"]):
		return &Error{Cause: "the server is still applying its Group Replication group's commits", Remedy: "wait"}
	}
	return nil
}

// checkChannels looks for a replication channel. One that is stopped counts: it is only further behind.
func (c *Checker) checkChannels(variables Record) error {
	server, err := schema.ParseVersion(variables["version"])
	if err != nil {
		return err
	}
	query, noun := "SHOW SLAVE STATUS", "SLAVE"
	if server.MariaDB {
		query = "SHOW ALL SLAVES STATUS"
	} else if server.Version >= 80022 {
		query, noun = "SHOW REPLICA STATUS", "REPLICA"
	}
	replica := &Error{Cause: "the server is a replica", Remedy: fmt.Sprintf("end its promotion with STOP %[1]s and RESET %[1]s ALL", noun), Declarable: true}
	if !c.channelsDenied {
		channels, err := c.Query(query)
		c.channelsDenied = schema.ErrorNumber(err) == mysql.ER_SPECIFIC_ACCESS_DENIED_ERROR
		if !c.channelsDenied {
			if err != nil || len(channels) == 0 {
				return err
			}
			first := channels[0]
			replica.Cause += " of " + net.JoinHostPort(cmp.Or(first["source_host"], first["master_host"]), cmp.Or(first["source_port"], first["master_port"]))
			return replica
		}
	}
	denied := &Error{Cause: query + " was denied, so the server may be a replica", Grants: []string{ReplicationGrants}}
	if !server.MariaDB || server.Version < 100509 {
		return denied
	}
	// MariaDB shows everyone whether it replicates now, and traces of having been set up to. The traces outlast a promotion.
	counters, err := c.values(replicaCountersQuery)
	switch {
	case err != nil:
		return err
	case isOn(counters["slaves_running"]):
		return replica
	case variables["gtid_slave_pos"] == "" && isZero(counters["slave_heartbeat_period"]) && isZero(counters["com_change_master"]):
		return nil
	}
	denied.Grants = []string{"SLAVE MONITOR ON *.*"}
	return denied
}

func isZero(value string) bool {
	n, err := strconv.ParseFloat(cmp.Or(value, "0"), 64)
	return err == nil && n == 0
}

func (c *Checker) values(query string) (Record, error) {
	rows, err := c.Query(query)
	if err != nil {
		return nil, fmt.Errorf("checking the server's role: %w", err)
	}
	values := make(Record, len(rows))
	for _, row := range rows {
		values[strings.ToLower(row["variable_name"])] = row["value"]
	}
	return values, nil
}
