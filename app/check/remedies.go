package check

import (
	"fmt"
	"strings"

	"github.com/tiercel-cache/tiercel/internal/sqltext"
	"github.com/tiercel-cache/tiercel/sync/mysql/role"
)

// statements is a remedy that an administrator runs as SQL, wherever the server is.
func statements(sql ...string) remedy {
	return remedy{fix: sql, rds: []string{"run the same as the master user"}}
}

func (d *database) grantReplication() string { return d.grant(role.ReplicationGrants) }

func (d *database) grant(privileges string) string {
	return "GRANT " + privileges + " TO " + d.account + ";"
}

func (d *database) grantSelect() string {
	return d.grant("SELECT ON " + sqltext.Quote(d.dsn.Database) + ".*")
}

// quoteAccount turns user@host, as CURRENT_USER gives it, into SQL.
func quoteAccount(account string) string {
	at := max(strings.LastIndexByte(account, '@'), 0)
	return sqltext.Quote(account[:at]) + "@" + sqltext.Quote(strings.TrimPrefix(account[at:], "@"))
}

// setVariable changes a dynamic variable, so that it also outlasts a restart.
func (d *database) setVariable(name, value string) remedy {
	fix := []string{fmt.Sprintf("SET PERSIST %s = '%s';", name, value)}
	if d.server.MariaDB || d.server.Version < 80000 {
		fix = []string{fmt.Sprintf("SET GLOBAL %s = '%s';", name, value), fmt.Sprintf("add %s = %s under [mysqld] in my.cnf", name, value)}
	}
	const reconnect = "then reconnect the applications that write, whose sessions keep the old value"
	return remedy{
		fix:    append(fix, reconnect),
		rds:    []string{setParameter("db", name, value, "immediate"), "(a default group cannot be changed: attach a new one and reboot)"},
		aurora: setClusterParameter(name, value),
	}
}

func setParameter(group, name, value, when string) string {
	return fmt.Sprintf("aws rds modify-%[1]s-parameter-group --%[1]s-parameter-group-name GROUP --parameters ParameterName=%s,ParameterValue=%s,ApplyMethod=%s",
		group, name, value, when)
}

func setClusterParameter(name, value string) []string {
	return []string{setParameter("db-cluster", name, value, "pending-reboot"), "then reboot the writer"}
}

var (
	turnBinlogOn = remedy{
		fix: []string{"under [mysqld] in my.cnf, set log_bin = binlog, binlog_format = ROW and server_id = 1,", "remove skip-log-bin, and restart the server"},
		rds: []string{
			"aws rds modify-db-instance --db-instance-identifier INSTANCE --backup-retention-period 1 --apply-immediately",
			"(automated backups turn the binlog on, which restarts the instance; a read replica is the wrong endpoint)",
		},
		aurora: setClusterParameter("binlog_format", "ROW"),
	}
	usePrimary = remedy{
		fix:    []string{"point mysql.url at the primary"},
		rds:    []string{"use the source instance's endpoint, not a read replica's"},
		aurora: []string{"use the cluster endpoint (.cluster-), not the reader endpoint (.cluster-ro-)"},
	}
	reachDatabase = remedy{
		fix: []string{"check the host, port and tls options in mysql.url, and that the server is running and reachable from here"},
		rds: []string{"allow this host on the database's port in its security group; for tls=true, set tls_ca to the RDS certificate bundle"},
	}
	useTLS = remedy{
		fix: []string{"add ?tls=true to mysql.url, with &tls_ca=FILE if the certificate's authority is private"},
		rds: []string{"add ?tls=true&tls_ca=FILE, where FILE is the RDS certificate bundle"},
	}
)
