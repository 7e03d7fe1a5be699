package termtext

import (
	"regexp"
	"strings"
)

var plainWord = regexp.MustCompile(`^[\w./:@+=,-]+$`)

// ShellWord quotes text, if need be, so that a POSIX shell reads it as one word.
func ShellWord(text string) string {
	if plainWord.MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
