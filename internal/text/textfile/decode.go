// Package textfile reads text as people save it: UTF-8, or UTF-16 with a
// byte-order mark, with any kind of line ending.
package textfile

import (
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const bom = "\ufeff"

// NewReader drops a byte-order mark, and converts to UTF-8 if the mark is that
// of UTF-16. Any other bytes pass as they are, valid or not.
func NewReader(r io.Reader) io.Reader {
	return transform.NewReader(r, unicode.BOMOverride(transform.Nop))
}
