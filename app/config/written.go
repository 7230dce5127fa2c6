package config

import (
	"os"
	"regexp"

	"github.com/spf13/pflag"
)

// PasswordVariable is what WrittenMySQL puts in the place of a password.
const PasswordVariable = "DB_PASSWORD"

var (
	urlPassword  = regexp.MustCompile(`(?s)^([^/]*//[^:]*:)(.+)@`)
	oneReference = regexp.MustCompile(`^\$\{\w+\}$`)
)

// WrittenMySQL returns mysql.url as a file should hold it: with the user's own references to
// variables, and never with a password. It reports whether it had to take one out.
func WrittenMySQL(flags *pflag.FlagSet) (text string, hidden bool) {
	given := flags.Lookup("mysql").Value.(pflag.SliceValue).GetSlice()
	if len(given) == 0 {
		name := variableFor("mysql.url")
		if _, set := os.LookupEnv(name); !set {
			name = variableFor("mysql")
		}
		return "${" + name + "}", false
	}
	text = given[len(given)-1]
	parts := urlPassword.FindStringSubmatch(text)
	if parts == nil || oneReference.MatchString(parts[2]) {
		return text, false
	}
	return parts[1] + "${" + PasswordVariable + "}@" + text[len(parts[0]):], true
}
