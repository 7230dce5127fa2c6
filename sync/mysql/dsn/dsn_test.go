package dsn

import (
	"fmt"
	"strings"
	"testing"
)

func TestParse(t *testing.T) {
	for raw, want := range map[string]string{
		"mysql://u:s3cret@db/shop":                    "u@db:3306/shop preferred",
		"mysql://u:s3cret%2F%40@[::1]:3307/shop":      "u@[::1]:3307/shop false",
		"mysql://u:s3cret@x@db?tls_server_name=other": "u@db:3306/ true",
		"mysql://u:s3cret@/shop?socket=/run/my.sock":  "u@/run/my.sock/shop false",
		"mysql://u:s3cret@db/shop?parseTime=true":     `unknown option "parseTime"`,
		"mysql://u:s3cret@db/shop?tls=yes":            "option tls: want true",
		"mysql://u:s3cret@db/shop?tls=false&tls_ca=x": "would ignore the certificates",
		"mysql://u:s3cret@db/shop?tls_ca=/absent":     "option tls_ca",
		"mysql://u:s3cret@db/shop?tls_cert=x":         "go together",
		"mysql://u:s3cret@db:70000/shop":              urlShape,
		"mysql://u:s3cret%zz@db/shop":                 urlShape,
		"mysql://u:x@y?s3cret@db/shop":                urlShape,
		"mysql://u:x@y/s3cret@db/shop":                urlShape,
		"u:s3cret@tcp(db:3306)/shop":                  urlShape,
		"mysql://db/shop":                             urlShape,
	} {
		d, err := Parse(raw)
		got := fmt.Sprint(err)
		if err == nil {
			got = fmt.Sprintf("%+v %s", d, d.tlsMode)
		}
		if !strings.Contains(got, want) || strings.Contains(got, "s3cret") {
			t.Errorf("%s gave %q, want %q", raw, got, want)
		}
	}
}
