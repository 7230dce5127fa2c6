// Package certs turns certificate files into a TLS server's settings, and follows the files as
// they are renewed. It neither issues certificates nor checks revocation lists.
package certs

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"sync"
)

// Files names PEM files.
type Files struct {
	Cert string `mapstructure:"cert_file"`
	Key  string `mapstructure:"key_file"`
	// With ClientCA, every client must show a certificate that it signed.
	ClientCA string `mapstructure:"client_ca_file"`
}

// A source reads the files at each handshake, which costs far less than the handshake does and
// notices every way of replacing them. It parses them only when they have changed.
type source struct {
	files Files
	log   *slog.Logger

	mu        sync.Mutex
	contents  [][]byte
	config    *tls.Config
	complaint string // the last one logged
}

// Open returns settings under which each new connection gets the files as they then are.
// While they are missing or do not fit together, the last good ones serve.
func Open(files Files, log *slog.Logger) (*tls.Config, error) {
	s := &source{files: files, log: log}
	if _, err := s.refresh(); err != nil {
		return nil, err
	}
	return &tls.Config{MinVersion: tls.VersionTLS12, GetConfigForClient: s.current}, nil
}

func (s *source) current(*tls.ClientHelloInfo) (*tls.Config, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch changed, err := s.refresh(); {
	case err == nil:
		s.complaint = ""
		if changed {
			s.log.Info("reloaded the TLS certificates", "expires", s.config.Certificates[0].Leaf.NotAfter)
		}
	case err.Error() != s.complaint:
		s.complaint = err.Error()
		s.log.Error("the TLS certificates were not reloaded, and the old ones stay in use", "error", err)
	}
	return s.config, nil
}

func (s *source) refresh() (changed bool, err error) {
	paths := []string{s.files.Cert, s.files.Key}
	if s.files.ClientCA != "" {
		paths = append(paths, s.files.ClientCA)
	}
	contents := make([][]byte, len(paths))
	for i, path := range paths {
		contents[i], err = os.ReadFile(path)
		if err != nil {
			return false, err
		}
	}
	if slices.EqualFunc(contents, s.contents, bytes.Equal) {
		return false, nil
	}
	pair, err := tls.X509KeyPair(contents[0], contents[1])
	if err != nil {
		return false, fmt.Errorf("%s with %s: %w", s.files.Cert, s.files.Key, err)
	}
	config := &tls.Config{MinVersion: tls.VersionTLS12, Certificates: []tls.Certificate{pair}}
	if s.files.ClientCA != "" {
		// A resumed session would outlive the trust in its certificate.
		config.ClientAuth, config.ClientCAs, config.SessionTicketsDisabled = tls.RequireAndVerifyClientCert, x509.NewCertPool(), true
		if !config.ClientCAs.AppendCertsFromPEM(contents[2]) {
			return false, fmt.Errorf("%s holds no PEM certificate", s.files.ClientCA)
		}
	}
	s.contents, s.config = contents, config
	return true, nil
}
