package config

import (
	"encoding"
	"errors"
	"fmt"
	"maps"
	"os"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-viper/mapstructure/v2"
	"github.com/spf13/pflag"
	"github.com/spf13/viper"
)

const (
	variablePrefix = "TIERCEL_"
	fileFlag       = "config"
)

var settingFlags = []struct{ name, key, usage string }{
	{"listen", "listen", "serve on `ADDR`, host:port or unix:///path; repeat for several (default 127.0.0.1:6379)"},
	{"admin", "admin", "serve the dashboard, probes and metrics on `ADDR`, or off (default 127.0.0.1:9379)"},
	{"drain", "drain", "keep serving for `DURATION` after SIGTERM (default 0s)"},
	{"log-level", "log.level", "log from `LEVEL` up: debug, info, warn or error (default info)"},
	{"log-format", "log.format", "log in `FORMAT`, text or json (default text)"},
	{"mysql", "mysql.url", "read and follow the database at `URL`, mysql://user:password@host:3306/database"},
	{"persistence", "engine.persistence", "sync the engine's log by `MODE`: everysec or always; none keeps nothing on disk (default everysec)"},
	{"max-memory", "max_memory", "keep the whole process within `SIZE` (default: from the container's limit, else the machine's)"},
	{"dir", "engine.dir", "keep the engine's snapshot and log in `DIR` (default data)"},
	{"upstream", "upstream.url", "keep the data in the Redis or Valkey at `URL`, redis://:password@host:6379, instead of the engine"},
}

// RegisterFlags adds the flags that Load reads, or only those named. Without
// the config flag, Load reads no file.
func RegisterFlags(flags *pflag.FlagSet, only ...string) {
	wanted := func(name string) bool { return len(only) == 0 || slices.Contains(only, name) }
	if wanted(fileFlag) {
		flags.String(fileFlag, "", "read settings and policies from the YAML `FILE`")
	}
	for _, f := range settingFlags {
		if wanted(f.name) {
			// Values stay text here: pflag would print one that it rejects, secret or not.
			flags.StringArray(f.name, nil, f.usage)
		}
	}
}

// File returns the path of the settings file, or "" if none is named.
func File(flags *pflag.FlagSet) string {
	switch f := flags.Lookup(fileFlag); {
	case f == nil:
		return ""
	case f.Changed:
		return f.Value.String()
	}
	return os.Getenv(variableFor(fileFlag))
}

// Load returns the settings, given the parsed flags of RegisterFlags. Flags
// beat variables, which beat the file.
func Load(flags *pflag.FlagSet) (*Config, error) {
	l, err := newLoader(flags, "")
	if err != nil {
		return nil, err
	}
	c, err := l.decode()
	if err == nil {
		err = c.check(l.settings.IsSet)
	}
	if err != nil {
		return nil, l.withOrigin(err, File(flags))
	}
	return c, nil
}

// LoadAdmin returns that one setting, for a probe that may lack the server's other flags and variables.
func LoadAdmin(flags *pflag.FlagSet) (AdminAddress, error) {
	const key = "admin"
	addr := Default().Admin
	l, err := newLoader(flags, key)
	if err != nil || !l.settings.IsSet(key) {
		return addr, err
	}
	if err := addr.UnmarshalText([]byte(strings.TrimSpace(l.settings.GetString(key)))); err != nil {
		return "", l.withOrigin(&fieldError{key, err}, File(flags))
	}
	return addr, nil
}

func newLoader(flags *pflag.FlagSet, onlyKey string) (*loader, error) {
	l := &loader{settings: viper.New(), origins: map[string]string{}, referenced: map[string]bool{}, onlyKey: onlyKey}
	path := File(flags)
	if path == "" && flags.Changed(fileFlag) {
		return nil, fault("--"+fileFlag, "is empty; want the path of a YAML file")
	}
	l.addVariables()
	if err := l.addFlags(flags); err != nil {
		return nil, err
	}
	if path != "" {
		if err := l.addFile(path); err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
	}
	return l, l.checkVariableNames()
}

// A loader layers the three sources, all as text, and decodes the result once.
type loader struct {
	settings   *viper.Viper
	origins    map[string]string // key to the flag or variable that set it
	referenced map[string]bool   // variables that ${NAME} has read
	onlyKey    string            // the one key that is wanted, or ""
}

// uses reports whether the file's value at a path will count.
func (l *loader) uses(path string) bool {
	key := keyOf(path)
	return l.origins[key] == "" && (l.onlyKey == "" || l.onlyKey == key)
}

// keyOf returns the setting that a path such as listen[1] lies in.
func keyOf(path string) string {
	key, _, _ := strings.Cut(path, "[")
	return key
}

func (l *loader) addFile(path string) error {
	document, err := readYAML(path)
	if err != nil || document == nil {
		return err
	}
	tree, err := l.section("", document, reflect.TypeFor[Config]())
	if err != nil {
		return err
	}
	return l.settings.MergeConfigMap(tree)
}

func (l *loader) override(key, value, origin string) {
	l.settings.Set(key, value)
	l.origins[key] = origin
}

func variableFor(name string) string {
	return variablePrefix + strings.ToUpper(strings.NewReplacer(".", "_", "-", "_").Replace(name))
}

// variables maps each variable to its key. A flag's name works too, so
// TIERCEL_MYSQL is TIERCEL_MYSQL_URL.
func variables() map[string]string {
	keys := map[string]string{}
	for _, key := range leafKeys("", reflect.TypeFor[Config]()) {
		keys[variableFor(key)] = key
	}
	for _, f := range settingFlags {
		keys[variableFor(f.name)] = f.key
	}
	return keys
}

func (l *loader) addVariables() {
	keys := variables()
	// The longer name of two for one key is applied last, and wins.
	for _, name := range slices.SortedFunc(maps.Keys(keys), func(a, b string) int { return len(a) - len(b) }) {
		if value, set := os.LookupEnv(name); set {
			l.override(keys[name], value, name)
		}
	}
}

// checkVariableNames refuses a near miss of a known variable. It leaves other
// TIERCEL_* names alone: Kubernetes sets some for a Service named tiercel.
func (l *loader) checkVariableNames() error {
	known := append(slices.Sorted(maps.Keys(variables())), variableFor(fileFlag))
	for _, entry := range os.Environ() {
		name, _, _ := strings.Cut(entry, "=")
		if !strings.HasPrefix(name, variablePrefix) || l.referenced[name] || slices.Contains(known, name) {
			continue
		}
		if meant := nearest(strings.ToUpper(name), known); meant != "" {
			return fault(name, "unknown variable; did you mean %s?", meant)
		}
	}
	return nil
}

func (l *loader) addFlags(flags *pflag.FlagSet) error {
	for _, f := range settingFlags {
		flag := flags.Lookup(f.name)
		if flag == nil || !flag.Changed {
			continue
		}
		values := flag.Value.(pflag.SliceValue).GetSlice()
		if f.key != "listen" {
			values = values[len(values)-1:]
		}
		value, err := l.expand(strings.Join(values, ","))
		if err != nil {
			return &fieldError{"--" + f.name, err}
		}
		l.override(f.key, value, "--"+f.name)
	}
	return nil
}

func (l *loader) decode() (*Config, error) {
	c := Default()
	if l.settings.IsSet("listen") {
		c.Listen = nil // the decoder would merge with the default
	}
	err := l.settings.UnmarshalExact(c, viper.DecodeHook(decodeText), func(d *mapstructure.DecoderConfig) {
		d.WeaklyTypedInput = false
	})
	var failed *mapstructure.DecodeError
	for errors.As(err, &failed) {
		err = &fieldError{failed.Name(), failed.Unwrap()}
	}
	return c, err
}

// decodeText converts a setting's text to its field's type.
func decodeText(_, to reflect.Type, data any) (any, error) {
	text, isText := data.(string)
	if !isText || to == reflect.TypeFor[Secret]() {
		return data, nil
	}
	text = strings.TrimSpace(text)
	value := reflect.New(to)
	if u, ok := value.Interface().(encoding.TextUnmarshaler); ok {
		err := u.UnmarshalText([]byte(text))
		return value.Elem().Interface(), err
	}
	switch {
	case to == reflect.TypeFor[time.Duration]():
		return parseDuration(text)
	case to.Kind() == reflect.Bool:
		return parseBool(text)
	case to.Kind() == reflect.Slice:
		if isSection(to.Elem()) {
			return nil, errors.New("can be set only in the file")
		}
		items := strings.FieldsFunc(text, func(r rune) bool { return r == ',' })
		for i := range items {
			items[i] = strings.TrimSpace(items[i])
		}
		return items, nil
	case value.Elem().CanInt():
		n, err := strconv.ParseInt(text, 10, to.Bits())
		if err != nil {
			return nil, fmt.Errorf("want a whole number, got %s", quote(text))
		}
		return n, nil
	}
	return data, nil
}

// withOrigin starts an error with the flag, variable or file that caused it.
func (l *loader) withOrigin(err error, path string) error {
	origin := path
	if field, ok := errors.AsType[*fieldError](err); ok {
		if overridden, ok := l.origins[keyOf(field.key)]; ok {
			origin = overridden
		}
	}
	if origin == "" {
		return err
	}
	return fmt.Errorf("%s: %w", origin, err)
}
