package dsn

import (
	"errors"
	"fmt"
	"os"
	"strings"
)

const maxPasswordFileSize = 64 << 10

// UsePasswordFile makes each new connection read its password from a file, so that it can rotate.
func (d *DSN) UsePasswordFile(path string) error {
	if d.password != "" {
		return errors.New("mysql.url has a password too; remove one of them")
	}
	d.passwordFile = path
	return nil
}

// Password is for opening one connection, and must not be printed.
func (d *DSN) Password() (string, error) {
	if d.passwordFile == "" {
		return d.password, nil
	}
	password, err := readPassword(d.passwordFile)
	if err != nil {
		return "", fmt.Errorf("mysql.password_file: %w", err)
	}
	return password, nil
}

func readPassword(path string) (string, error) {
	info, err := os.Stat(path)
	if err != nil {
		return "", err
	}
	if !info.Mode().IsRegular() || info.Size() > maxPasswordFileSize {
		return "", fmt.Errorf("%s is not a regular file of at most %d bytes", path, maxPasswordFileSize)
	}
	text, err := os.ReadFile(path)
	password := strings.TrimRight(string(text), "\r\n")
	if err == nil && password == "" {
		err = fmt.Errorf("%s is empty", path)
	}
	return password, err
}

// AllowsCleartext reports whether TLS shows who the server is. Without a name to check, that takes
// an authority of the user's choosing, since a public one signs for anybody.
func (d *DSN) AllowsCleartext() bool {
	return d.tlsMode == tlsVerify || d.tlsMode == tlsVerifyCA && d.caFile != ""
}
