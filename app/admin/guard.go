package admin

import (
	"cmp"
	"net"
	"net/http"
	"net/http/pprof"
	"net/netip"
	"slices"
	"strings"
)

// A Guard decides who may see what names keys or exposes the process.
type Guard struct {
	// Hosts are the names, in lower case, by which the port may be reached, besides IP addresses and localhost.
	Hosts []string
	// AllowUnauthenticated lets other machines in where no password is needed.
	AllowUnauthenticated bool
	// Permits reports whether the password is the user's, and the user may run the command.
	Permits func(user, password string, command ...[]byte) bool
}

// Admits answers a request itself, and reports false, unless its sender could run the command as a client.
func (g *Guard) Admits(w http.ResponseWriter, r *http.Request, command ...string) bool {
	if !g.AdmitsHost(w, r) {
		return false
	}
	if site := r.Header.Get("Sec-Fetch-Site"); site == "cross-site" || site == "same-site" {
		http.Error(w, "another site may not ask for this", http.StatusForbidden)
		return false
	}
	if !g.Allows(r, command...) {
		// A browser would put its own dialog over the dashboard's form.
		if r.Header.Get("X-Requested-With") == "" {
			w.Header().Set("WWW-Authenticate", `Basic realm="Tiercel", charset="UTF-8"`)
		}
		http.Error(w, "Wrong user or password, or the user may not run "+command[0]+".", http.StatusUnauthorized)
		return false
	}
	// The port is often opened for probes and scrapes alone, while clients are only on loopback.
	if peer, _ := netip.ParseAddrPort(r.RemoteAddr); !peer.Addr().IsLoopback() && !g.AllowUnauthenticated && g.permits(r, "", command) {
		http.Error(w, "No password is set, so only this machine may see this. Use kubectl port-forward or an SSH tunnel, "+
			"or set password, or allow_unauthenticated: true.", http.StatusForbidden)
		return false
	}
	return true
}

// Allows reports whether the request's login may run a command.
func (g *Guard) Allows(r *http.Request, command ...string) bool {
	_, password, _ := r.BasicAuth()
	return g.permits(r, password, command)
}

func (g *Guard) permits(r *http.Request, password string, command []string) bool {
	user, _, _ := r.BasicAuth()
	args := make([][]byte, len(command))
	for i, word := range command {
		args[i] = []byte(word)
	}
	return g.Permits(cmp.Or(user, "default"), password, args...)
}

// AdmitsHost refuses a name that the operator did not give. Any web page can point a name of its own at this port.
func (g *Guard) AdmitsHost(w http.ResponseWriter, r *http.Request) bool {
	host, _, err := net.SplitHostPort(r.Host)
	if err != nil {
		host = strings.Trim(r.Host, "[]")
	}
	host = strings.ToLower(strings.TrimSuffix(host, "."))
	if _, err := netip.ParseAddr(host); err == nil || host == "localhost" || slices.Contains(g.Hosts, host) {
		return true
	}
	http.Error(w, "This host name is not among admin_hosts. Add it there, or use an IP address or localhost.", http.StatusMisdirectedRequest)
	return false
}

// ServeProfiles adds pprof, less its page of the command line, which may hold a password.
func (s *Server) ServeProfiles(guard *Guard) {
	for path, serve := range map[string]http.HandlerFunc{"": pprof.Index, "profile": pprof.Profile, "trace": pprof.Trace} {
		s.routes.HandleFunc("GET /debug/pprof/"+path, func(w http.ResponseWriter, r *http.Request) {
			if guard.Admits(w, r, "INFO") {
				serve(w, r)
			}
		})
	}
}

// ServeDashboard gives a handler every path that has no other.
func (s *Server) ServeDashboard(dashboard http.Handler) { s.routes.Handle("GET /", dashboard) }
