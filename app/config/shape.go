package config

import (
	"encoding"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"
)

// The file's shape is checked against Config here, because viper drops keys
// that have no value, merges those that differ in case, and splits at dots.

// keyStart is as much of an unknown key as is safe to show: the rest could be a
// value that lacks the space after its colon.
var keyStart = regexp.MustCompile(`^[\pL\pN_.-]{0,60}`)

// isSection reports whether a type is written as keys with values.
func isSection(t reflect.Type) bool {
	return t.Kind() == reflect.Struct && !reflect.PointerTo(t).Implements(reflect.TypeFor[encoding.TextUnmarshaler]())
}

// fields maps a section's keys to their types.
func fields(section reflect.Type) map[string]reflect.Type {
	types := map[string]reflect.Type{}
	for field := range section.Fields() {
		switch key, option, _ := strings.Cut(field.Tag.Get("mapstructure"), ","); {
		case option == "squash":
			maps.Copy(types, fields(field.Type))
		case key != "" && key != "-":
			types[key] = field.Type
		}
	}
	return types
}

func leafKeys(path string, t reflect.Type) (keys []string) {
	if !isSection(t) {
		return []string{path}
	}
	for key, field := range fields(t) {
		keys = append(keys, leafKeys(join(path, key), field)...)
	}
	return keys
}

func join(path, key string) string { return strings.TrimPrefix(path+"."+key, ".") }

// section checks one level of the file, and returns it with keys in lower case
// and ${NAME} expanded.
func (l *loader) section(path string, value any, t reflect.Type) (map[string]any, error) {
	types := fields(t)
	known := slices.Sorted(maps.Keys(types))
	written, ok := value.(map[string]any)
	if !ok {
		err := fmt.Errorf("want `key: value` lines, with keys among %s", strings.Join(known, ", "))
		if path == "" {
			return nil, err
		}
		return nil, &fieldError{path, err}
	}
	checked := map[string]any{}
	for _, spelling := range slices.Sorted(maps.Keys(written)) {
		key := strings.ToLower(spelling)
		if types[key] == nil {
			return nil, &fieldError{join(path, keyStart.FindString(spelling)), unknownKey(key, known)}
		}
		if _, seen := checked[key]; seen {
			return nil, fault(join(path, key), "is set twice, in different letter case")
		}
		value, err := l.field(join(path, key), written[spelling], types[key])
		if err != nil {
			return nil, err
		}
		checked[key] = value
	}
	maps.DeleteFunc(checked, func(_ string, value any) bool { return value == nil })
	return checked, nil
}

func (l *loader) field(path string, value any, t reflect.Type) (any, error) {
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	holdsSections := t.Kind() == reflect.Slice && isSection(t.Elem())
	items, isList := value.([]any)
	switch {
	case value == nil && (isSection(t) || holdsSections):
		return nil, nil // everything under it is commented out
	case value == nil:
		return nil, fault(path, "has no value; give one, in quotes if it starts with # or &, or remove the key")
	case isSection(t):
		return l.section(path, value, t)
	case isList && t.Kind() == reflect.Slice:
		return l.list(path, items, t.Elem())
	case holdsSections:
		return nil, fault(path, "want a list, each entry starting with a dash")
	}
	text, ok := value.(string)
	if !ok {
		return nil, fault(path, "want a plain value, got a list or a section; put a value that starts with [ or { in quotes")
	}
	text, err := l.expand(text)
	if err != nil && l.uses(path) {
		return nil, &fieldError{path, err}
	}
	return text, nil
}

func (l *loader) list(path string, items []any, t reflect.Type) ([]any, error) {
	checked := make([]any, len(items))
	for i, item := range items {
		itemPath := fmt.Sprintf("%s[%d]", path, i)
		if item == nil {
			return nil, fault(itemPath, "is empty")
		}
		value, err := l.field(itemPath, item, t)
		if err != nil {
			return nil, err
		}
		checked[i] = value
	}
	return checked, nil
}

func unknownKey(key string, known []string) error {
	if meant := nearest(key, known); meant != "" {
		return fmt.Errorf("unknown key; did you mean %s?", meant)
	}
	return errors.New("unknown key; want one of " + strings.Join(known, ", "))
}

// nearest returns the known name that a typo could have turned into
// name, or "".
func nearest(name string, known []string) (best string) {
	limit := min(3, (len(strings.TrimPrefix(name, variablePrefix))+1)/2)
	for _, candidate := range known {
		if d := editDistance(name, candidate); d < limit {
			best, limit = candidate, d
		}
	}
	return best
}

func editDistance(a, b string) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		replace := row[0]
		row[0]++
		for j := range len(b) {
			if a[i] != b[j] {
				replace++
			}
			replace, row[j+1] = row[j+1], min(replace, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}
