package app

import (
	"crypto/tls"
	"fmt"
	"log/slog"

	"github.com/tiercel-cache/tiercel/app/config"
	"github.com/tiercel-cache/tiercel/internal/certs"
	"github.com/tiercel-cache/tiercel/proxy"
)

// accessOf returns who may do what, and the settings of the TLS listeners if there are any.
func accessOf(cfg *config.Config, log *slog.Logger) (access proxy.Access, secure *tls.Config, err error) {
	access = proxy.Access{OpenToAll: cfg.AllowUnauthenticated, OpaqueScripts: cfg.Upstream.URL != ""}
	for _, disabled := range cfg.DisableCommands {
		access.Disabled = append(access.Disabled, disabled.Spec)
	}
	if cfg.TLS.Cert != "" {
		secure, err = certs.Open(cfg.TLS, log)
		if err != nil {
			return access, nil, fmt.Errorf("tls: %w", err)
		}
	}
	access.Users, err = cfg.ACL()
	return access, secure, err
}
