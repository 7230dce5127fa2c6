package binlog

import (
	"cmp"
	"fmt"
	"net"
	"strconv"
	"strings"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/tiercel-cache/tiercel/sync/schema"
)

// RoleError says why a server may lack commits that were made on another.
// Neither its log nor its rows can be trusted then.
type RoleError struct {
	Cause string
	// Grant is the privilege that the check lacks, if that is the cause.
	Grant string
	// Declarable says that mysql.is_primary would overrule the cause.
	Declarable bool
}

func (e *RoleError) Error() string {
	switch {
	case e.Grant != "":
		return e.Cause + ": run GRANT " + e.Grant + " ON *.* TO the user in mysql.url"
	case e.Declarable:
		return e.Cause + ", so its rows may be stale: point mysql.url at the primary, or set mysql.is_primary if the cached tables are written only on this server"
	}
	return e.Cause + ", so its rows may be stale: point mysql.url at the primary"
}

// record is one row of a result, or the whole of SHOW STATUS or SHOW VARIABLES, by lower-case name.
type record map[string]string

// isOn reads a switch, which servers print as a number or as a word. MariaDB 12 has several words for on.
func isOn(value string) bool { return value != "" && value != "0" && !strings.EqualFold(value, "OFF") }

// SHOW leaves out the variables that a server lacks, where SELECT would fail.
const (
	roleVariablesQuery = `SHOW GLOBAL VARIABLES WHERE Variable_name IN ('version', 'read_only', 'innodb_read_only', 'gtid_slave_pos',
		'wsrep_provider', 'group_replication_group_name', 'group_replication_single_primary_mode')`
	replicaCountersQuery = `SHOW GLOBAL STATUS WHERE Variable_name IN ('Slaves_running', 'Slave_heartbeat_period', 'Com_change_master')`
)

// roleChecker finds out whether a server is a primary. It needs no privilege beyond those for following the log.
type roleChecker struct {
	query func(string) ([]record, error)
	// declared is the user's word that the watched tables are written only here.
	declared bool
	// channelsDenied spares the server a denial at each check. A session's global privileges do not change.
	channelsDenied bool
}

// check returns a *RoleError unless the server is a primary. Any other error means that it could not be asked.
func (c *roleChecker) check() (readOnly bool, err error) {
	variables, err := c.values(roleVariablesQuery)
	if err != nil {
		return false, err
	}
	if isOn(variables["innodb_read_only"]) {
		return true, &RoleError{Cause: "the server is a replica or a reader endpoint (innodb_read_only is on)"}
	}
	if readOnly = isOn(variables["read_only"]); c.declared && !readOnly {
		return false, nil
	}
	cause := clusterCause(variables, readOnly)
	if cause == "" {
		if cause, err = c.replicaCause(variables); err != nil {
			return readOnly, err
		}
	}
	switch {
	case cause != "":
		return readOnly, &RoleError{Cause: cause, Declarable: !readOnly}
	case readOnly && !c.declared:
		return true, &RoleError{Cause: "the server is read-only, as a replica or a former primary is", Declarable: true}
	}
	return readOnly, nil
}

func clusterCause(variables record, readOnly bool) string {
	switch provider := variables["wsrep_provider"]; {
	case provider != "" && !strings.EqualFold(provider, "none"):
		return "the server is a Galera node, which applies the other nodes' commits late"
	case variables["group_replication_group_name"] == "":
		return ""
	case !isOn(variables["group_replication_single_primary_mode"]):
		return "the server is in a multi-primary Group Replication group, and applies the other members' commits late"
	case readOnly: // the group makes it so, also when a member leaves
		return "the server is not the primary of its Group Replication group"
	}
	return ""
}

// replicaCause looks for a replication channel. One that is stopped counts: it is only further behind.
func (c *roleChecker) replicaCause(variables record) (string, error) {
	server, err := schema.ParseVersion(variables["version"])
	if err != nil {
		return "", err
	}
	query := "SHOW SLAVE STATUS"
	if server.MariaDB {
		query = "SHOW ALL SLAVES STATUS"
	} else if server.Version >= 80022 {
		query = "SHOW REPLICA STATUS"
	}
	if !c.channelsDenied {
		channels, err := c.query(query)
		if c.channelsDenied = schema.ErrorNumber(err) == mysql.ER_SPECIFIC_ACCESS_DENIED_ERROR; !c.channelsDenied {
			if err != nil || len(channels) == 0 {
				return "", err
			}
			first := channels[0]
			return "the server is a replica of " +
				net.JoinHostPort(cmp.Or(first["source_host"], first["master_host"]), cmp.Or(first["source_port"], first["master_port"])), nil
		}
	}
	denied := &RoleError{Cause: query + " was denied, so the server may be a replica", Grant: ReplicationGrants}
	if !server.MariaDB || server.Version < 100509 {
		return "", denied
	}
	// MariaDB shows everyone whether it replicates now, and traces of having been set up to. The traces outlast a promotion.
	counters, err := c.values(replicaCountersQuery)
	switch {
	case err != nil:
		return "", err
	case isOn(counters["slaves_running"]):
		return "the server is a replica", nil
	case variables["gtid_slave_pos"] == "" && isZero(counters["slave_heartbeat_period"]) && isZero(counters["com_change_master"]):
		return "", nil
	}
	denied.Grant = "SLAVE MONITOR"
	return "", denied
}

func isZero(value string) bool {
	n, err := strconv.ParseFloat(cmp.Or(value, "0"), 64)
	return err == nil && n == 0
}

func (c *roleChecker) values(query string) (record, error) {
	rows, err := c.query(query)
	if err != nil {
		return nil, fmt.Errorf("checking the server's role: %w", err)
	}
	values := make(record, len(rows))
	for _, row := range rows {
		values[strings.ToLower(row["variable_name"])] = row["value"]
	}
	return values, nil
}
