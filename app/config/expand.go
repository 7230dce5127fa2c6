package config

import (
	"errors"
	"fmt"
	"net/url"
	"os"
	"regexp"
	"strings"
)

var (
	// reference matches the escape $${, a whole ${NAME}, or a broken start.
	reference = regexp.MustCompile(`\$\$\{|\$\{(?:([A-Za-z_]\w*)\})?`)
	// credentials matches a URL up to the end of its user and password.
	credentials = regexp.MustCompile(`^[A-Za-z+]+://.*@`)
)

// expand replaces each ${NAME} with that variable. In a URL's user or password
// it escapes the value, which may hold any character.
func (l *loader) expand(text string) (string, error) {
	var out strings.Builder
	credentialsEnd, done := len(credentials.FindString(text)), 0
	for _, match := range reference.FindAllStringSubmatchIndex(text, -1) {
		out.WriteString(text[done:match[0]])
		done = match[1]
		if text[match[0]:done] == "$${" {
			out.WriteString("${")
			continue
		}
		if match[2] < 0 {
			return "", errors.New("want ${NAME} with only a variable's name inside, or $${ for a literal ${")
		}
		name := text[match[2]:match[3]]
		value, set := os.LookupEnv(name)
		if !set {
			return "", fmt.Errorf("the environment variable %s is not set", name)
		}
		l.referenced[name] = true
		if done < credentialsEnd {
			value = strings.ReplaceAll(url.QueryEscape(value), "+", "%20")
		}
		out.WriteString(value)
	}
	return out.String() + text[done:], nil
}
