package schema

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/go-sql-driver/mysql"
)

const maxPasswordFileSize = 64 << 10

// ErrCleartext is the refusal to send a password in clear to a server that could be an impostor.
var ErrCleartext = errors.New("the server asks for the password in clear, which is sent only over verified TLS: " +
	"add ?tls=true to mysql.url, with &tls_ca=FILE if the certificate's authority is private")

// UsePasswordFile makes each new connection read its password from a file, so that it can rotate.
func (s *Source) UsePasswordFile(path string) error {
	if s.password != "" {
		return errors.New("mysql.url has a password too; remove one of them")
	}
	s.passwordFile = path
	return nil
}

// Password is for opening one connection, and must not be printed.
func (s *Source) Password() (string, error) {
	if s.passwordFile == "" {
		return s.password, nil
	}
	password, err := readPassword(s.passwordFile)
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
func (s *Source) AllowsCleartext() bool {
	return s.tlsMode == tlsVerify || s.tlsMode == tlsVerifyCA && s.caFile != ""
}

// explainLogin replaces the driver's advice, which is about its own options.
func explainLogin(err error) error {
	switch {
	case errors.Is(err, mysql.ErrCleartextPassword):
		return ErrCleartext
	case errors.Is(err, mysql.ErrUnknownPlugin):
		return fmt.Errorf("%w (for PAM on MariaDB, start the server with pam_use_cleartext_plugin)", err)
	}
	return err
}
