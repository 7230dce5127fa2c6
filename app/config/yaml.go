package config

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"regexp"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
)

const (
	MaxFileSize    = 1 << 20
	maxSectionKeys = 1000 // the decoder's search for duplicates is quadratic
)

// readYAML returns a file as maps, lists, strings and nils.
func readYAML(path string) (any, error) {
	text, err := readLimited(path)
	if failed, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, failed.Err // the caller names the file
	}
	if err != nil {
		return nil, err
	}
	if len(bytes.TrimSpace(text)) == 0 {
		// A failed export leaves this, and the defaults have no password.
		return nil, errors.New("the file is empty; name no file to run with the defaults")
	}
	document, err := parseYAML(text)
	if err != nil {
		return nil, explainSyntax(err, text)
	}
	return document, nil
}

// commonMistakes are the usual causes of a syntax error that the parser does not name.
var commonMistakes = []struct {
	pattern *regexp.Regexp
	advice  string
}{
	{regexp.MustCompile(`(?m)^ *\t\s*[^\s#]`), "is indented with a tab; use spaces"},
	{regexp.MustCompile(`(?m)^[^#\n]*\x{A0}`), "has a no-break space; use a plain one"},
	{regexp.MustCompile("(?m)^```"), "is a Markdown fence; remove it"},
}

func explainSyntax(err error, text []byte) error {
	if strings.Contains(err.Error(), "unknown anchor") {
		// The parser's message would repeat an unquoted password.
		return errors.New("a value starts with * and names no anchor; put it in quotes")
	}
	if strings.Contains(err.Error(), "UTF-8") {
		for i, line := range bytes.Split(text, []byte("\n")) {
			if !utf8.Valid(line) {
				return fmt.Errorf("line %d is not UTF-8; save the file as UTF-8", i+1)
			}
		}
	}
	for _, mistake := range commonMistakes {
		if at := mistake.pattern.FindIndex(text); at != nil {
			return fmt.Errorf("%w (line %d %s)", err, 1+bytes.Count(text[:at[1]], []byte("\n")), mistake.advice)
		}
	}
	return err
}

func readLimited(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, MaxFileSize+1))
	if len(text) > MaxFileSize {
		return nil, errors.New("the file is larger than the limit of 1 MiB")
	}
	return text, err
}

func parseYAML(text []byte) (document any, err error) {
	for decoder := yaml.NewDecoder(bytes.NewReader(text)); ; {
		var root yaml.Node
		if err := decoder.Decode(&root); errors.Is(err, io.EOF) {
			return document, nil
		} else if err != nil {
			return nil, err
		}
		if root.Content[0].ShortTag() == "!!null" {
			continue
		}
		if document != nil {
			return nil, fmt.Errorf("line %d: a second YAML document starts here; want one", root.Line)
		}
		if err := keepText(&root); err != nil {
			return nil, err
		}
		if err := root.Decode(&document); err != nil {
			return nil, err
		}
	}
}

// keepText stops YAML from guessing types, which would turn the password 007
// into 7. Each field's own type decides how its text is read.
func keepText(node *yaml.Node) error {
	switch tag := node.ShortTag(); {
	case node.Style&yaml.TaggedStyle != 0 && !strings.HasPrefix(tag, "!!"):
		return fmt.Errorf("line %d: a value starts with !; put it in quotes", node.Line)
	case node.Style == 0 && strings.IndexAny(node.Value, "“‘") == 0:
		// YAML takes them as text, and a policy with them in its key would never invalidate anything.
		return fmt.Errorf("line %d: a value starts with a curly quote; use plain quotes, around it if it is part of the value", node.Line)
	case node.Kind == yaml.MappingNode && len(node.Content) > 2*maxSectionKeys:
		return fmt.Errorf("line %d: more than %d keys in one section", node.Line, maxSectionKeys)
	case node.Kind == yaml.ScalarNode && tag != "!!null" && tag != "!!merge":
		node.Tag = "!!str"
	}
	for i, child := range node.Content {
		if node.Kind == yaml.MappingNode && i%2 == 0 && (child.Kind != yaml.ScalarNode || child.ShortTag() == "!!null") {
			return fmt.Errorf("line %d: want a name as the key; put a value that starts with { in quotes", child.Line)
		}
		if err := keepText(child); err != nil {
			return err
		}
	}
	return nil
}
