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
func newBody(prefix string, id, size int) string {
	head := fmt.Sprintf(`%s%d","customer":{"name":"Ada","tier":"gold"},"items":[{"sku":"A-1","count":2}],"note":"`, prefix, id)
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
func always(size int) func(int) string {
	body := newBody(goodPrefix, 0, size)
	return func(int) string { return body }
}

// numbered gives each message a good body with its own id.
func numbered(id int) string { return newBody(goodPrefix, id, bodyBytes) }

// badEvery makes each nth message a bad one.
func badEvery(n int) func(int) string {
	return func(id int) string {
		if id%n == 0 {
			return newBody(badPrefix, id, bodyBytes)
		}
		return numbered(id)
	}
}
