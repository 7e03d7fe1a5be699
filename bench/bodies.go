package main

import (
	"bytes"
	"fmt"
	"strconv"
	"strings"
)

const (
	goodPrefix = `{"valid":true, "id":"order-`
	badPrefix  = `{"valid":false,"id":"order-`
	// headBytes is enough of a body to hold its prefix and id.
	headBytes = len(goodPrefix) + 12
)

// newBody makes a JSON object of exactly size bytes, with a few quotes for SQS to escape.
func newBody(bad bool, id, size int) string {
	prefix := goodPrefix
	if bad {
		prefix = badPrefix
	}
	head := fmt.Sprintf(`%s%d","tokens":%d,"customer":{"name":"Ada","tier":"gold"},"items":[{"sku":"A-1","count":2}],"note":"`, prefix, id, size)
	return head + strings.Repeat("x", size-len(head)-len(`"}`)) + `"}`
}

// readHead finds what newBody put at the start of a body.
func readHead(head []byte) (id int, bad, ok bool) {
	rest, good := bytes.CutPrefix(head, []byte(goodPrefix))
	rest, bad = bytes.CutPrefix(rest, []byte(badPrefix))
	digits, _, _ := bytes.Cut(rest, []byte(`"`))
	id, err := strconv.Atoi(string(digits))
	return id, bad, good != bad && err == nil
}

// always gives every message the same body, which the emulator stores once.
func always(bad bool, size int) func(int) string {
	body := newBody(bad, 0, size)
	return func(int) string { return body }
}
