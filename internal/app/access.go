package app

import (
	"crypto/tls"
	"fmt"
	"log/slog"
	"reflect"

	"github.com/tiercel-cache/tiercel/internal/certs"
	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/config"
	"github.com/tiercel-cache/tiercel/proxy"
)

// accessOf returns who may do what, and the settings of the TLS listeners if there are any.
func accessOf(cfg *config.Config, log *slog.Logger) (access proxy.Access, secure *tls.Config, err error) {
	access = proxy.Access{OpenToAll: cfg.AllowUnauthenticated, OpaqueScripts: cfg.Upstream.URL != ""}
	for _, disabled := range cfg.DisableCommands {
		access.Disabled = append(access.Disabled, disabled.Spec)
		if access.OpaqueScripts && !disabled.Spec.Is(command.NoScript) {
			log.Warn("a script on the upstream can still call a disabled command, unless the upstream's ACL denies it to the user in upstream.url",
				"rule", "-"+disabled.Spec.Name)
		}
	}
	if cfg.TLS.Cert != "" {
		if secure, err = certs.Open(cfg.TLS, log); err != nil {
			return access, nil, fmt.Errorf("tls: %w", err)
		}
	}
	access.Users, err = cfg.ACL()
	return access, secure, err
}

// serve applies redis_conf and lets clients in.
func (a *App) serve(cfg *config.Config, entrance doors) error {
	for i, directive := range cfg.RedisConf {
		if err := a.server.Configure(directive.Name, directive.Value); err != nil {
			return fmt.Errorf("redis_conf[%d]: %w", i, err)
		}
	}
	entrance.openTo(a.server)
	return nil
}

func (r *reloader) usersDiffer(cfg *config.Config) bool {
	return cfg.Password != r.started.Password || !reflect.DeepEqual(cfg.Users, r.started.Users)
}

// reloadUsers leaves what ACL SETUSER has done alone, unless the file's users or password have changed.
func (r *reloader) reloadUsers(cfg *config.Config) error {
	if !r.usersDiffer(cfg) {
		return nil
	}
	// They must suit the listeners that are open, whatever the file now says of those.
	running := r.started
	running.Password, running.Users = cfg.Password, cfg.Users
	users, err := running.ACL()
	if err != nil {
		return err
	}
	r.server.ReplaceUsers(users)
	r.started = running
	r.log.Info("reloaded the users", "count", len(users))
	return nil
}
