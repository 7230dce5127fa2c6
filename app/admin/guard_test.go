package admin

import (
	"cmp"
	"net/http"
	"net/http/httptest"
	"testing"
)

func TestGuard(t *testing.T) {
	const elsewhere = "192.0.2.1:5000" // only written into a request, which is never sent
	for name, c := range map[string]struct {
		required, given, host, peer, site string
		allow                             bool
		want                              int
	}{
		"loopback":                 {want: http.StatusOK},
		"IPv6 loopback":            {host: "[::1]:9379", peer: "[::1]:5000", want: http.StatusOK},
		"localhost":                {host: "LocalHost.", want: http.StatusOK},
		"a listed name":            {host: "cache.example:80", want: http.StatusOK},
		"another name":             {host: "other.example:9379", want: http.StatusMisdirectedRequest},
		"a name like localhost":    {host: "localhost.other.example", want: http.StatusMisdirectedRequest},
		"another site":             {site: "cross-site", want: http.StatusForbidden},
		"afar without a password":  {peer: elsewhere, want: http.StatusForbidden},
		"afar, inventing one":      {peer: elsewhere, given: "any", want: http.StatusForbidden},
		"afar by consent":          {peer: elsewhere, allow: true, want: http.StatusOK},
		"afar with the password":   {peer: elsewhere, required: "pw", given: "pw", want: http.StatusOK},
		"no password given":        {required: "pw", want: http.StatusUnauthorized},
		"consent with a password":  {required: "pw", allow: true, want: http.StatusUnauthorized},
		"the wrong password given": {required: "pw", given: "wp", want: http.StatusUnauthorized},
	} {
		guard := Guard{Hosts: []string{"cache.example"}, AllowUnauthenticated: c.allow, Permits: func(user, password string, _ ...[]byte) bool {
			return user == "default" && (c.required == "" || password == c.required)
		}}
		r, w := httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/", nil), httptest.NewRecorder()
		r.Host, r.RemoteAddr = cmp.Or(c.host, "127.0.0.1:9379"), cmp.Or(c.peer, "127.0.0.1:5000")
		r.Header.Set("Sec-Fetch-Site", c.site)
		r.SetBasicAuth("", c.given)
		if admitted := guard.Admits(w, r, "INFO"); w.Code != c.want || admitted != (c.want == http.StatusOK) {
			t.Errorf("%s: admitted %v with status %d, want %d", name, admitted, w.Code, c.want)
		}
	}
}
