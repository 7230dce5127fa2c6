package config

import (
	"fmt"
	"math"
	"net"
	"net/netip"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// quote shows a value in an error, less the credentials of a misplaced URL.
func quote(value string) string {
	if at := strings.LastIndexByte(value, '@'); at >= 0 {
		value = "…" + value[at:]
	}
	return fmt.Sprintf("%.100q", value)
}

// A Secret hides itself from fmt, slog and encoders. Convert it to a string to
// use it.
type Secret string

func (s Secret) String() string {
	if s == "" {
		return ""
	}
	return "[hidden]"
}

// GoString covers the %#v verb.
func (s Secret) GoString() string { return strconv.Quote(s.String()) }

// MarshalText covers JSON, YAML and slog.
func (s Secret) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

// A Keyword is one of a setting's fixed choices, in lower case.
type Keyword string

// UnmarshalText accepts any letter case.
func (k *Keyword) UnmarshalText(text []byte) error {
	*k = Keyword(strings.ToLower(string(text)))
	return nil
}

// Size is a number of bytes.
type Size int64

var (
	sizeSyntax = regexp.MustCompile(`^(\d+(?:\.\d+)?) *(?:([kmgt])(b|i|ib)?|b)?$`)
	daysSyntax = regexp.MustCompile(`^\d+(?:\.\d+)?d`)
	// The spaces around a unit, but not the one in "1 000s".
	unitSpacing = regexp.MustCompile(` *([a-zA-Z]+) *`)
)

// UnmarshalText reads Redis's units, where 1k is 1000 and 1kb is 1024, and
// also 1Ki and 1KiB.
func (s *Size) UnmarshalText(text []byte) error {
	if parts := sizeSyntax.FindStringSubmatch(strings.ToLower(string(text))); parts != nil {
		bytes, err := strconv.ParseFloat(parts[1], 64)
		if prefix := parts[2]; prefix != "" {
			base := 1024.0
			if parts[3] == "" {
				base = 1000
			}
			bytes *= math.Pow(base, float64(1+strings.Index("kmgt", prefix)))
		}
		if err == nil && bytes < 1<<62 && (bytes == 0 || bytes >= 1) {
			*s = Size(bytes)
			return nil
		}
	}
	return fmt.Errorf("want a size such as 64mb, 512MiB or 2gb, got %s", quote(string(text)))
}

// parseDuration reads Go's durations, in any letter case, and days.
func parseDuration(text string) (time.Duration, error) {
	rest := strings.ToLower(unitSpacing.ReplaceAllString(text, "$1"))
	if days := daysSyntax.FindString(rest); days != "" {
		count, _ := strconv.ParseFloat(days[:len(days)-1], 64) // too many digits fail below
		rest = strconv.FormatFloat(count*24, 'f', -1, 64) + "h" + rest[len(days):]
	}
	d, err := time.ParseDuration(rest)
	if err != nil {
		return 0, fmt.Errorf("want a duration with a unit, such as 500ms, 30s, 5m, 2h or 7d, got %s", quote(text))
	}
	return d, nil
}

func parseBool(text string) (bool, error) {
	switch strings.ToLower(text) {
	case "true", "yes", "on", "1":
		return true, nil
	case "false", "no", "off", "0":
		return false, nil
	}
	return false, fmt.Errorf("want true or false, got %s", quote(text))
}

// Listener is an address for net.Listen.
type Listener struct {
	Network string // tcp or unix
	Address string
	TLS     bool
}

// UnmarshalText reads host:port, tcp://host:port, tls://host:port or unix:///path.
func (l *Listener) UnmarshalText(text []byte) error {
	scheme, address, found := strings.Cut(string(text), "://")
	if !found {
		scheme, address = "tcp", scheme
	}
	*l = Listener{Network: strings.ToLower(scheme), Address: address}
	if l.Network == "tls" {
		l.Network, l.TLS = "tcp", true
	}
	if l.Network == "tcp" && isHostPort(address) || l.Network == "unix" && address != "" {
		return nil
	}
	return fmt.Errorf("want host:port, tls://host:port or unix:///path, such as 127.0.0.1:6379, got %s", quote(string(text)))
}

func (l Listener) String() string {
	if l.TLS {
		return "tls://" + l.Address
	}
	if l.Network == "tcp" {
		return l.Address
	}
	return l.Network + "://" + l.Address
}

// local reports whether only this machine can connect.
func (l Listener) local() bool {
	if l.Network == "unix" {
		return true
	}
	host, _, _ := net.SplitHostPort(l.Address)
	ip, err := netip.ParseAddr(host)
	return err == nil && ip.IsLoopback() || strings.EqualFold(host, "localhost")
}

// AdminAddress is the admin port's host:port, or empty when it is off.
type AdminAddress string

// UnmarshalText reads host:port or off.
func (a *AdminAddress) UnmarshalText(text []byte) error {
	switch address := string(text); {
	case strings.EqualFold(address, "off"):
		*a = ""
	case isHostPort(address):
		*a = AdminAddress(address)
	default:
		return fmt.Errorf("want host:port, such as 127.0.0.1:9379, or off, got %s", quote(address))
	}
	return nil
}

func isHostPort(address string) bool {
	host, port, err := net.SplitHostPort(address)
	if err != nil || strings.ContainsAny(host, "@/ ") {
		return false
	}
	_, err = strconv.ParseUint(port, 10, 16)
	return err == nil
}
