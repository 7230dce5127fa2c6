package config

import (
	"encoding/json"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/spf13/pflag"
)

const secret = "hunter2"

// load runs Load on a file, if any, and on words that are flags or NAME=value.
func load(t *testing.T, file string, words ...string) (*Config, error) {
	t.Helper()
	var args []string
	if file != "" {
		path := filepath.Join(t.TempDir(), "c.yaml")
		if err := os.WriteFile(path, []byte(file), 0o600); err != nil {
			t.Fatal(err)
		}
		args = append(args, "--config", path)
	}
	for _, word := range words {
		if name, value, _ := strings.Cut(word, "="); !strings.HasPrefix(name, "-") {
			t.Setenv(name, value)
		} else {
			args = append(args, word)
		}
	}
	flags := pflag.NewFlagSet("tiercel", pflag.ContinueOnError)
	RegisterFlags(flags)
	if err := flags.Parse(args); err != nil {
		t.Fatal(err)
	}
	return Load(flags)
}

func mustLoad(t *testing.T, file string, words ...string) *Config {
	t.Helper()
	c, err := load(t, file, words...)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func equal[V any](t *testing.T, what string, got, want V) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s = %+v, want %+v", what, got, want)
	}
}

func TestSampleFile(t *testing.T) {
	sample, err := os.ReadFile("../../config.yaml")
	if err != nil {
		t.Fatal(err)
	}
	equal(t, "no settings", mustLoad(t, ""), Default())
	equal(t, "config.yaml", mustLoad(t, string(sample)), Default())

	// Its examples are the comments with no space after the #.
	examples := regexp.MustCompile(`(?m)^#(\w|  )`).ReplaceAllString(string(sample), "$1")
	c := mustLoad(t, examples, "REDIS_PASSWORD=a", "DB_PASSWORD=b", "SHOP_PASSWORD=c", "--listen=tls://127.0.0.1:6380")
	equal(t, "policies", len(c.Policies), 5)
}

func TestFlagsBeatVariablesWhichBeatTheFile(t *testing.T) {
	c := mustLoad(t, "listen: [127.0.0.1:1, 127.0.0.1:2, 127.0.0.1:3]\nadmin: 127.0.0.1:4\nmax_lag: 5s\nl1: {max_memory: 1mb}",
		"TIERCEL_LISTEN=127.0.0.1:5", "TIERCEL_ADMIN=off", "TIERCEL_L1_MAX_MEMORY=0", "TIERCEL_MYSQL=mysql://u@db/shop",
		"TIERCEL_PORT=tcp://10.0.0.1:6379", "TIERCEL_SERVICE_HOST=10.0.0.1",
		"--listen=[::1]:6", "--listen=unix:///run/t.sock", "--persistence=none")
	equal(t, "listen", c.Listen, []Listener{{"tcp", "[::1]:6", false}, {"unix", "/run/t.sock", false}})
	equal(t, "admin", c.Admin, "")
	equal(t, "max_lag", c.MaxLag, 5*time.Second)
	equal(t, "l1.max_memory", c.L1.MaxMemory, 0)
	equal(t, "mysql.url", string(c.MySQL.URL), "mysql://u@db/shop")
}

func TestBeatenValuesNeedNoVariables(t *testing.T) {
	c := mustLoad(t, "admin: ${NOT_SET}\nlisten:\n- ${NOT_SET}", "--admin=off", "--listen=127.0.0.1:1")
	equal(t, "listen", c.Listen, []Listener{{"tcp", "127.0.0.1:1", false}})
}

func TestSpellingsOfOneFile(t *testing.T) {
	const plain = `listen: [127.0.0.1:0]
admin: 127.0.0.1:0
l1:
  max_memory: 32mb
engine:
  persistence: none
mysql:
  url: mysql://u@db/shop
policies:
  - key: "Shop:<id>"
    table: shop
    load: hash
    columns: [id, name]
    ttl: 36h
`
	want := mustLoad(t, plain)
	equal(t, "ttl", *want.Policies[0].TTL, 36*time.Hour)
	equal(t, "key", want.Policies[0].Key, "Shop:<id>")
	for _, change := range [][2]string{
		{"listen", "\ufefflisten"}, {"\n", "\r\n"}, {"listen", "---\nlisten"}, {"36h\n", "36h\n---\n"},
		{"32mb", "32MiB"}, {"32mb", "32Mi"}, {"32mb", "32 MB"}, {"32mb", "33554432"}, {"32mb", "0.03125gb"},
		{"36h", "1.5d"}, {"36h", "1d 12H"}, {"none", "None"}, {"l1:", "L1:"}, {"ttl", "TTL"},
		{"[127.0.0.1:0]", "127.0.0.1:0"}, {"[id, name]", "id, name"}, {"table: shop", "<<: {table: shop}"},
	} {
		equal(t, fmt.Sprintf("with %q", change[1]), mustLoad(t, strings.ReplaceAll(plain, change[0], change[1])), want)
	}
}

func TestPasswordsKeepTheirText(t *testing.T) {
	for written, want := range map[string]string{
		"007": "007", "1e3": "1e3", "true": "true", "2024-01-02": "2024-01-02", `" a "`: " a ",
		"a$b$$c": "a$b$$c", "$${PW}": "${PW}", "x${PW}": "x${OTHER} #: @",
	} {
		equal(t, written, string(mustLoad(t, "password: "+written, "PW=${OTHER} #: @").Password), want)
	}
}

func TestVariableInURLMayHoldAnyCharacter(t *testing.T) {
	const password = "p@ss/w:rd#?%41 +"
	c := mustLoad(t, "", "--mysql=mysql://cache:${PW}@${DB}/shop", "PW="+password, "DB=db:3307")
	u, err := url.Parse(string(c.MySQL.URL))
	if err != nil {
		t.Fatal(err)
	}
	got, _ := u.User.Password()
	equal(t, "password", got, password)
	equal(t, "host", u.Host, "db:3307")
}

func TestOpenListenerNeedsAPasswordOrConsent(t *testing.T) {
	mustLoad(t, "listen: 0.0.0.0:6379\npassword: x")
	mustLoad(t, "listen: 0.0.0.0:6379\nallow_unauthenticated: true")
	mustLoad(t, "listen: [localhost:1, 127.0.0.2:1, '[::1]:1']\nadmin: 0.0.0.0:9379")
}

func TestRefusals(t *testing.T) {
	const shop = "mysql: {url: 'mysql://u@db/shop'}\npolicies:\n- {key: 'shop:<id>', table: shop, load: json, "
	for _, c := range []struct{ file, word, want string }{
		{"max_lga: 1s", "", "c.yaml: max_lga: unknown key; did you mean max_lag?"},
		{"colour:", "", "colour: unknown key; want one of admin,"},
		{"l1: {size: 1}", "", "l1.size: unknown key; want one of max_memory"},
		{shop + "tll: 1s}", "", "policies[0].tll: unknown key; did you mean ttl?"},
		{"max_lag: 1s\nMAX_LAG: 2s", "", "max_lag: is set twice"},
		{"max_lag: 1s\nmax_lag: 2s", "", "already defined"},
		{"max_lag: 1s\n---\nmax_lag: 2s", "", "line 2: a second YAML document"},
		{"\n", "", "the file is empty"},
		{"l1:\n\tmax_memory: 0", "", "line 2 is indented with a tab"},
		{"admin: off\nmax_lag:\u00a01s\nl1:", "", "line 2 has a no-break space"},
		{"pprof: no\n# caf\xe9 au lait", "", "line 2 is not UTF-8"},
		{"policies:\n- key: “a:<id>”", "", "line 2: a value starts with a curly quote"},
		{"```yaml\nadmin: off\n```", "", "line 1 is a Markdown fence"},
		{"max_lag: 2", "", `max_lag: want a duration with a unit, such as 500ms, 30s, 5m, 2h or 7d, got "2"`},
		{"max_lag: 1 000ms", "", "max_lag: want a duration"},
		{"max_lag: -1s", "", "max_lag: want 10ms or more, got -1s"},
		{"max_lag:", "", "max_lag: has no value"},
		{shop + "ttl: 30}", "", `policies[0].ttl: want a duration with a unit`},
		{shop + "db: two}", "", `policies[0].db: want a whole number, got "two"`},
		{shop + "jitter: 200%}", "", `policies[0].jitter: want a percentage`},
		{"policies: [{key: 'a:<id>', table: a, load: json}]", "", "set mysql.url"},
		{"policies: [{key: 'item:<id>'}]", "", `policies[0].key: "item:<id>" has a placeholder, but nothing says which rows`},
		{"policies: {key: a}", "", "policies: want a list"},
		{"l1: {max_memory: 64xb}", "", `l1.max_memory: want a size such as 64mb, 512MiB or 2gb, got "64xb"`},
		{"l1: {max_memory: 99999999999tb}", "", "l1.max_memory: want a size"},
		{"l1: {max_memory: 64}", "", "l1.max_memory: want 64kb or more"},
		{"allow_unauthenticated: maybe", "", "want true or false"},
		{"listen: []", "", "listen: is empty"},
		{"listen: [127.0.0.1:9379]", "", "named twice"},
		{"admin: 9379", "", "admin: want host:port"},
		{"password: ${TIERCEL_TEST_UNSET}", "", "password: the environment variable TIERCEL_TEST_UNSET is not set"},
		{"password: ${A:-" + secret + "}", "", "password: want ${NAME}"},
		{"password: *" + secret, "", "put it in quotes"},
		{"password: !" + secret + " x", "", "put it in quotes"},
		{"password: [" + secret + "]", "", "password: want a plain value"},
		{"password: #" + secret, "", "password: has no value"},
		{"password:" + secret, "", "want `key: value` lines"},
		{"{password:" + secret + "}", "", "unknown key"},
		{"mysql: mysql://u:" + secret + "@db/shop", "", "mysql: want `key: value` lines, with keys among"},
		{"password: x", "TIERCEL_PASSWORD=", "TIERCEL_PASSWORD: password: is empty"},
		{strings.Repeat("#", MaxFileSize+1), "", "larger than the limit"},
		{"", "--config=/nonexistent/c.yaml", "/nonexistent/c.yaml: no such file"},
		{"", "TIERCEL_MAX_LAG=3", "TIERCEL_MAX_LAG: max_lag: want a duration"},
		{"", "TIERCEL_PASWORD=" + secret, "did you mean TIERCEL_PASSWORD?"},
		{"", "TIERCEL_POLICIES=x", "can be set only in the file"},
		{"", "--listen=:6379", "--listen: listen: :6379 can be reached from other machines"},
		{"", "--listen=[::]:6379", "allow_unauthenticated"},
		{"", "--listen=localhost:70000", "--listen: listen[0]: want host:port"},
		{"", "--listen=redis://:" + secret + "@localhost:1", "want host:port"},
		{"", "--listen=tls://127.0.0.1:6380", "needs tls.cert_file and tls.key_file"},
		{"tls: {cert_file: a, key_file: b}", "", "no address in listen starts with tls://"},
		{"users: [{name: app, rules: +get}]", "", "users[0].password: is missing"},
		{"users: [{name: app, password: x, rules: +gett}]", "", `users[0].rules: "+gett": Unknown command`},
		{"users: [{name: app, rules: on " + secret + "}]", "", "users[0].rules: rule 2: Syntax error"},
		{"users: [{name: app, password: x, rules: nopass}]", "", "remove the password"},
		{"users: [{name: app, rules: nopass}]", "--listen=0.0.0.0:6379", "no password for the user app"},
		{"disable_commands: [FLUSHAL]", "", "disable_commands[0]: want a command"},
		{"redis_conf: [requirepass " + secret + "]", "", "is called password"},
		{"", "--upstream=redis://:" + secret + "@cache/2", "--upstream: upstream.url: names a database"},
		{"upstream: {url: 'redis://cache', read_from: nearest}", "", "upstream.read_from: want primary or replica"},
		{"mysql: {url: 'mysql://u:p@db/shop', password_file: token}", "", "mysql.password_file: mysql.url has a password too"},
		{"mysql: {url: 'mysql://u@db/shop', password_file: ''}", "", "mysql.password_file: is empty"},
		{"mysql: {url: 'mysql://u@db/shop', password_file: token}", "--upstream=redis://cache", "upstream.fleet_secret: is needed"},
		{"{mysql: {url: 'mysql://u@db/shop'}, upstream: {url: 'redis://cache', fleet_secret: short}}", "", "upstream.fleet_secret: want 16"},
		{"upstream: {url: 'redis://cache', tls: {ca_file: ca.pem}}", "", "upstream.tls: has no effect"},
		{"upstream: {timeout: 1s}", "", "upstream.url: is missing"},
		{"", "TIERCEL_UPSTREAM_URL=", "upstream.url: is empty"},
		{"", "--mysql=u:" + secret + "@tcp(db)/shop", "--mysql: mysql.url: want mysql://"},
		{"", "TIERCEL_MYSQL_URL=", "TIERCEL_MYSQL_URL: mysql.url: want mysql://"},
		{"", "--dir=", "engine.dir: is empty"},
		{"", "--max-memory=10mb", "max_memory: want 48mb or more"},
		{"", "--persistence=no", `engine.persistence: want everysec, always or none, got "no"`},
		{"engine: {eviction: lru}", "", "engine.eviction: want one of volatile-lru"},
	} {
		t.Run("", func(t *testing.T) {
			_, err := load(t, c.file, strings.Fields(c.word)...)
			if err == nil || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), secret) {
				t.Errorf("%.80q %s:\n got %v\nwant %s", c.file, c.word, err, c.want)
			}
		})
	}
}

func TestSecretsDoNotPrint(t *testing.T) {
	c := mustLoad(t, "password: "+secret, "--mysql=mysql://u:"+secret+"@db/shop")
	encoded, err := json.Marshal(c)
	if printed := fmt.Sprintf("%v %+v %#v %s", c, c, c, encoded); err != nil || strings.Contains(printed, secret) {
		t.Errorf("printed %s, %v", printed, err)
	}
}

func FuzzFile(f *testing.F) {
	f.Add("listen: [127.0.0.1:1]\nl1: &a {max_memory: 1.5gb}\nmax_lag: 1d\npolicies:\n- {<<: *a, key: '${HOME}'}")
	f.Add("mysql: {url: 'mysql://u@db/shop'}\npolicies:\n- {key: 'a:<id>', table: a, load: json, ttl: 1s, columns: [a]}")
	f.Fuzz(func(t *testing.T, file string) {
		if c, err := load(t, file); err == nil && (len(c.Listen) == 0 || c.MaxLag <= 0) {
			t.Errorf("accepted %+v", c)
		}
	})
}
