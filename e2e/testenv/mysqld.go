package testenv

import (
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"syscall"
)

const (
	adminUser  = "admin"
	readerUser = "tiercel"
)

var mysqldReady = regexp.MustCompile(`: ready for connections`)

// mysqld is a running MySQL or MariaDB.
type mysqld struct {
	*Server
	password string
}

// storageFlags shrink the redo log, which is most of a new data directory.
// Durability and binlog settings stay stock, since they shape the commit gap.
func storageFlags(flavor Flavor, dir string) []string {
	flags := []string{"--no-defaults", "--datadir=" + filepath.Join(dir, "data"), "--tmpdir=" + dir}
	if flavor == MariaDB {
		return append(flags, "--innodb-log-file-size=16M")
	}
	return append(flags, "--innodb-redo-log-capacity=16M")
}

// userFlags let a server run as root. Initialising needs none, and
// mariadb-install-db would give files of the system's installation to that user.
func userFlags() []string {
	if os.Geteuid() == 0 {
		return []string{"--user=root"}
	}
	return nil
}

var flavorFlags = map[Flavor][]string{
	MySQL:   {"--mysqlx=OFF"},
	MariaDB: {"--log-bin=binlog", "--binlog-format=ROW", "--server-id=1", "--character-set-server=utf8mb4"},
}

func launchMysqld(flavor Flavor, program string, flags []string) (*mysqld, error) {
	m := &mysqld{password: rand.Text()}
	var err error
	m.Server, err = launch(Spec{
		Prepare: func(dir string) error {
			template, err := dataTemplate(flavor, program)
			if err != nil {
				return err
			}
			return errors.Join(
				os.CopyFS(filepath.Join(dir, "data"), os.DirFS(template)),
				os.WriteFile(filepath.Join(dir, "init.sql"), m.accounts(), 0o600))
		},
		Command: func(s *Server) []string {
			return slices.Concat([]string{program}, storageFlags(flavor, s.Dir), userFlags(), flavorFlags[flavor], []string{
				"--bind-address=127.0.0.1", "--port=" + strconv.Itoa(s.Port), "--skip-name-resolve",
				"--socket=" + filepath.Join(s.Dir, "socket"), "--pid-file=" + filepath.Join(s.Dir, "pid"),
				"--init-file=" + filepath.Join(s.Dir, "init.sql"),
			}, flags)
		},
		Ready: mysqldReady,
	})
	if err != nil {
		return nil, err
	}
	// A restart must not give back grants that a test has revoked.
	if err := os.Truncate(filepath.Join(m.Dir, "init.sql"), 0); err != nil {
		m.destroy()
		return nil, err
	}
	return m, nil
}

func (m *mysqld) accounts() []byte {
	return fmt.Appendf(nil, `SET sql_log_bin = 0;
CREATE USER IF NOT EXISTS %[1]s IDENTIFIED BY '%[3]s';
GRANT ALL ON *.* TO %[1]s WITH GRANT OPTION;
CREATE USER IF NOT EXISTS %[2]s IDENTIFIED BY '%[3]s';
GRANT REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO %[2]s;
`, adminUser, readerUser, m.password)
}

// dataTemplate returns an initialised data directory to copy. Initialising
// takes many seconds, so it is done once per server build and kept in the
// user's cache.
func dataTemplate(flavor Flavor, program string) (string, error) {
	info, err := os.Stat(program)
	if err != nil {
		return "", err
	}
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	build := sha256.Sum256(fmt.Append(nil, program, info.Size(), info.ModTime().Unix(), storageFlags(flavor, "")))
	home := filepath.Join(cache, "tiercel-testenv", fmt.Sprintf("%s-%x", flavor, build[:6]))
	if err := os.MkdirAll(home, 0o700); err != nil {
		return "", err
	}
	lock, err := os.Open(home)
	if err != nil {
		return "", err
	}
	defer lock.Close()
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX); err != nil {
		return "", err
	}
	template := filepath.Join(home, "data")
	if _, err := os.Stat(template); err == nil {
		return template, nil
	}
	scratch, err := os.MkdirTemp(home, "")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(scratch)
	if err := initialise(flavor, program, scratch); err != nil {
		return "", err
	}
	return template, os.Rename(filepath.Join(scratch, "data"), template)
}

func initialise(flavor Flavor, program, dir string) error {
	flags := []string{"--initialize-insecure"}
	if flavor == MariaDB {
		flags = []string{"--skip-test-db", "--skip-name-resolve"}
		if program = flavor.find("mariadb-install-db"); program == "" {
			return errors.New("mariadb-install-db is not installed")
		}
	}
	argv := slices.Concat([]string{program}, storageFlags(flavor, dir), flags)
	if output, err := detached(argv...).CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w:\n%s", program, err, output)
	}
	// Without this file, each copy makes up its own server_uuid.
	return os.RemoveAll(filepath.Join(dir, "data", "auto.cnf"))
}
