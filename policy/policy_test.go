package policy

import (
	"bytes"
	"fmt"
	"hash/crc32"
	"slices"
	"strings"
	"testing"
	"time"
)

func TestRefusals(t *testing.T) {
	const query = "SELECT 1 FROM t WHERE id = <id>"
	on := func(sources ...SourceConfig) Config { return Config{Key: "k:<id>", InvalidateOn: sources} }
	for want, c := range map[string]Config{
		"key: \"\": want a pattern":  {},
		"* may only end":             {Key: "a*b"},
		"<a> needs text after it":    {Key: "<a><b>"},
		"<id> needs text after it":   {Key: "k:<id>*"},
		"<ID> appears twice":         {Key: "<id>:<ID>"},
		"a < has no >":               {Key: "k:<id"},
		"a > has no <":               {Key: "k:id>"},
		"<a b> is not a column name": {Key: "<a b>"},
		"db: want 0 to 15, got 16":   {Key: "k", DB: 16},
		"load: want json, hash, rows, value, set, zset, list or map": {Key: "k", Table: "t", Load: "xml"},
		"format: want camel_case, booleans or":                       {Key: "k", Table: "t", Load: "json", Format: []string{"snake_case"}},
		"format: bigint_strings needs load: json":                    {Key: "k", Table: "t", Load: "hash", Format: []string{"bigint_strings"}},
		"format: booleans needs load":                                {Key: "k", Table: "t", Format: []string{"booleans"}},
		"columns: load: zset needs exactly two":                      {Key: "k", Table: "t", Load: "zset", Columns: []string{"a"}},
		"load: needs table or query":                                 {Key: "k", Load: "json"},
		"key: a key that Tiercel loads cannot end in":                {Key: "k:*", Table: "t", Load: "json"},
		"columns: load: value needs exactly one":                     {Key: "k", Table: "t", Load: "value"},
		"query: <id> is not in the key":                              {Key: "k", Table: "t", Load: "json", Query: query},
		"query: does not use the key's <n>":                          {Key: "<id>:<n>", Table: "t", Load: "json", Query: query},
		"ttl: needs table":                                           {Key: "k", TTL: new(time.Second)},
		"ttl: want 1ms or more":                                      {Key: "k", Table: "t", TTL: new(time.Duration(0))},
		"jitter: want a percentage":                                  {Key: "k", Table: "t", Jitter: "0.1"},
		"null_value: needs load: json":                               {Key: "k", Table: "t", Load: "hash", NullValue: new("")},
		"bloom: needs load":                                          {Key: "k:<id>", Table: "t", Bloom: true},
		"coalesce: needs table":                                      {Key: "k", Table: "t", Load: "json", Coalesce: time.Second},
		"stale_if_error: want a duration":                            {Key: "k", Table: "t", StaleIfError: -1},
		"writes: want refuse or ignore":                              {Key: "k", Table: "t", Load: "json", Writes: "keep"},
		"invalidate_on[0].table: is missing":                         on(SourceConfig{}),
		"invalidate_on[0].match: want only one":                      on(SourceConfig{Table: "t", All: true, Keys: query}),
		"invalidate_on[1].match: want placeholder=":                  on(SourceConfig{Table: "t"}, SourceConfig{Table: "u", Match: []string{"n=id"}}),
		"keys: write <b> without quotes":                             on(SourceConfig{Table: "t", Keys: query + " AND b = '<b>'"}),
		"keys: both the query and the key need":                      on(SourceConfig{Table: "t", Keys: "SELECT id FROM u"}),
	} {
		if _, err := Compile([]Config{{Key: "first"}, c}); err == nil || !strings.HasPrefix(err.Error(), "policies[1].") || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	if _, err := Compile([]Config{{Key: "k"}, {Key: "k", DB: 1}, {Key: "k"}}); !strings.HasPrefix(fmt.Sprint(err), "policies[2].key") {
		t.Errorf("a repeated key gave %v", err)
	}
}

func TestNamesWithinStrings(t *testing.T) {
	for query, want := range map[string]string{
		`SELECT REPLACE(body, '\n', '<br>') FROM t WHERE id = <id>`: "",
		`SELECT CONCAT('<a><id>', id) FROM t WHERE id = <id>`:       "",
		`SELECT 1 FROM t WHERE id = '<ID>'`:                         "write <id> without quotes",
		`SELECT 1 FROM t WHERE id = <id> OR code = "<id>"`:          "write <id> without quotes",
		`SELECT 1 FROM t WHERE code = 'x-<id>'`:                     "CONCAT('%', <id>, '%')",
		`SELECT 1 FROM t WHERE id = <id> OR code LIKE '%<id>%'`:     "CONCAT('%', <id>, '%')",
	} {
		_, err := Compile([]Config{{Key: "k:<id>", Load: "value", Query: query}})
		if (err == nil) != (want == "") || !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: got %v, want %q", query, err, want)
		}
	}
}

func TestKeywordsInAnyLetterCase(t *testing.T) {
	set, err := Compile([]Config{{Key: "shop:<id>", Table: "shop", Load: "JSON", Writes: "Ignore", L1: "HOT"}})
	if err != nil {
		t.Fatal(err)
	}
	if p := set.Policies()[0]; p.Load != LoadJSON || !p.IgnoresWrites() || p.Config.L1 != L1Hot {
		t.Errorf("got %+v", p.Config)
	}
}

func TestSplit(t *testing.T) {
	for _, c := range [][3]string{
		{"shop:<id>", "shop:7:x", "[7:x]"},
		{"shop:<id>", "shop:", "[]"},
		{"shop:<id>", "shot:7", "no match"},
		{"cart:{<cart>}:<item>:n", "cart:{1}:a:n", "[1 a]"},
		{"cart:{<cart>}:<item>:n", "cart:{1}:a:n:n", "no match"},
		{"items::<type>:*", "items::4:page:2", "[4]"},
		{"items::<type>:*", "items::4", "no match"},
	} {
		p, err := ParsePattern(c[0])
		if err != nil {
			t.Fatal(err)
		}
		got := "no match"
		if values, ok := p.Split(nil, []byte(c[1])); ok {
			got = fmt.Sprintf("%s", values)
		}
		if got != c[2] {
			t.Errorf("%s in %s: got %s, want %s", c[1], c[0], got, c[2])
		}
	}
}

// FuzzMatch compares the index with trying each policy in turn, and checks that a key's values spell it again.
func FuzzMatch(f *testing.F) {
	for _, key := range []string{"", "a", "a:1", "a:1:b", "a:1:b:2", "ab", "b:x", "z:b"} {
		f.Add("a:<x>:b a:<x>:b:* a:<x> a <x>:b b:* *", key)
		f.Add("a:1:b:<x> a:1:<x> ab ab:cd:*", key)
	}
	f.Fuzz(func(t *testing.T, patterns, text string) {
		var configs []Config
		for pattern := range strings.FieldsSeq(patterns) {
			configs = append(configs, Config{Key: pattern})
		}
		set, err := Compile(configs)
		if err != nil {
			return
		}
		key := []byte(text)
		got, want := set.Match(0, key), slices.IndexFunc(set.Policies(), func(p *Policy) bool { return p.Covers(key) && !p.yields(key) })
		if got == nil && want >= 0 || got != nil && got.Index != want || set.Match(1, key) != nil {
			t.Fatalf("matched %v, want policy %d", got, want)
		}
		if got == nil {
			return
		}
		values := got.Values(key)
		if again := got.Pattern.AppendKey(nil, values); len(values) < len(got.Pattern.names) {
			t.Skip("the key has too many separators")
		} else if !bytes.HasPrefix(key, again) || !got.Pattern.Wildcard() && len(again) != len(key) {
			t.Fatalf("its values %q spell %q", values, again)
		}
	})
}

func BenchmarkMatch(b *testing.B) {
	for _, count := range []int{1, MaxPolicies} {
		configs := make([]Config, count)
		for i := range configs {
			configs[i].Key = fmt.Sprintf("table%d:<id>", i)
		}
		set, err := Compile(configs)
		if err != nil {
			b.Fatal(err)
		}
		b.Run(fmt.Sprint(count), func(b *testing.B) {
			for key := []byte("table0:123456"); b.Loop(); {
				set.Match(0, key)
			}
		})
	}
}

// Sidecars of two releases share a policy's cached rows only while they agree on its fingerprint.
func TestFingerprintDependsOnlyOnWhatIsSet(t *testing.T) {
	c := Config{Key: "shop:<id>", Table: "shop", Load: "json", L1: "off", InvalidateOn: []SourceConfig{{Table: "kind", All: true}}}
	const hashed = `{"Key":"shop:\u003cid\u003e","Table":"shop","Load":"json","InvalidateOn":[{"Table":"kind","All":true}]}`
	if got, want := (&Policy{Config: c}).Fingerprint(), crc32.ChecksumIEEE([]byte(hashed)); got != want {
		t.Errorf("got %d, want %d; a new setting needs omitzero", got, want)
	}
	before := (&Policy{Config: c}).Fingerprint()
	c.NullTTL = new(time.Duration)
	if (&Policy{Config: c}).Fingerprint() == before {
		t.Error("null_ttl: 0 counts as left out")
	}
}
