package config

import (
	"io"
	"log/slog"
	"regexp"
)

// Log says what is logged, and how.
type Log struct {
	Level  Keyword `mapstructure:"level"`
	Format Keyword `mapstructure:"format"`
}

var (
	logLevels = map[Keyword]slog.Level{"debug": slog.LevelDebug, "info": slog.LevelInfo, "warn": slog.LevelWarn, "error": slog.LevelError}
	hostName  = regexp.MustCompile(`^[a-z0-9_.-]+$`)
)

// Logger returns a logger that writes to w.
func (l Log) Logger(w io.Writer) *slog.Logger {
	options := &slog.HandlerOptions{Level: logLevels[l.Level]}
	if l.Format == "json" {
		return slog.New(slog.NewJSONHandler(w, options))
	}
	return slog.New(slog.NewTextHandler(w, options))
}

func (c *Config) checkOperation() error {
	switch _, known := logLevels[c.Log.Level]; {
	case !known:
		return fault("log.level", "want debug, info, warn or error, got %s", quote(string(c.Log.Level)))
	case c.Log.Format != "text" && c.Log.Format != "json":
		return fault("log.format", "want text or json, got %s", quote(string(c.Log.Format)))
	case c.Drain < 0:
		return fault("drain", "want 0 or more, got %v", c.Drain)
	case c.Pprof && c.Admin == "":
		return fault("pprof", "needs the admin port, which is off")
	}
	for _, host := range c.AdminHosts {
		if !hostName.MatchString(string(host)) {
			return fault("admin_hosts", "want a host name without a scheme, port or wildcard, got %s", quote(string(host)))
		}
	}
	return nil
}
