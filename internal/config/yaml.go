package config

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"

	"go.yaml.in/yaml/v3"
)

const (
	maxFileSize    = 1 << 20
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
	document, err := parseYAML(text)
	if err != nil && strings.Contains(err.Error(), "unknown anchor") {
		// The parser's message would repeat an unquoted password.
		return nil, errors.New("a value starts with * and names no anchor; put it in quotes")
	}
	return document, err
}

func readLimited(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, maxFileSize+1))
	if len(text) > maxFileSize {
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
