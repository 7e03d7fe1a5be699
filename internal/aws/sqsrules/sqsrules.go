// Package sqsrules knows what SQS accepts in a message, so that a bad one is
// refused before anything is sent.
package sqsrules

import (
	"errors"
	"fmt"
	"regexp"
	"unicode/utf8"
)

// SQS's limits.
const (
	MaxSize          = 1 << 20 // of a message, and of a batch as a whole
	MaxAttributes    = 10
	MaxAttributeName = 256
)

var (
	attributeName = regexp.MustCompile(`^[\w-]+(\.[\w-]+)*$`)
	reservedName  = regexp.MustCompile(`(?i)^(aws|amazon)\.`)
	number        = regexp.MustCompile(`^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$`)
	groupID       = regexp.MustCompile(`^[!-~]+$`)
)

// IsAttributeName reports whether a sender may use name.
func IsAttributeName(name string) bool {
	return len(name) <= MaxAttributeName && attributeName.MatchString(name) && !reservedName.MatchString(name)
}

// IsNumber reports whether value suits an attribute of the type Number.
func IsNumber(value string) bool { return number.MatchString(value) }

// IsGroupID reports whether id can name a message group.
func IsGroupID(id string) bool { return len(id) <= 128 && groupID.MatchString(id) }

// CheckText reports what is wrong with a body or a value, in words that follow
// its name. The SDK would not refuse invalid UTF-8, but silently replace it.
func CheckText(text string) error {
	if !utf8.ValidString(text) {
		return errors.New("is not valid UTF-8: convert it, or encode it as base64")
	}
	for _, r := range text {
		if r < ' ' && r != '\t' && r != '\n' && r != '\r' || r == 0xfffe || r == 0xffff {
			return fmt.Errorf("holds the character %U, which SQS does not accept: remove it, or encode the text as base64", r)
		}
	}
	return nil
}
