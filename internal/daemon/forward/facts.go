package forward

import (
	"crypto/sha256"
	"encoding/hex"
	"maps"
	"slices"
	"strings"

	"github.com/sqsward/sqsward/worker"
)

const (
	// maxKeyLength is the longest idempotency key that payment APIs commonly take.
	maxKeyLength = 255
	// maxTraceLength is the size of tracestate that the W3C asks everyone to pass on.
	maxTraceLength = 512
	// maxOmittedLength bounds the list of the attributes that were left out.
	maxOmittedLength = 256
)

// carrier is a way to pass attributes on: as headers or as variables.
type carrier struct {
	budget int                      // bytes, for all attributes together
	rename func(name string) string // the header's or the variable's name
	admits func(value string) bool
}

// carry calls set for each text attribute that can travel, and lists the
// others. A sender chooses attributes freely, so none may fail the message.
func (c carrier) carry(attributes map[string]worker.Attribute, set func(name, value string)) (omitted string) {
	if len(attributes) == 0 {
		return ""
	}
	var taken []string
	budget := c.budget
	for _, name := range slices.Sorted(maps.Keys(attributes)) {
		if !isAttributeName(name) {
			continue
		}
		attribute, renamed := attributes[name], c.rename(name)
		size := len(renamed) + len(attribute.Value)
		clashes := slices.ContainsFunc(taken, func(other string) bool { return strings.EqualFold(other, renamed) })
		switch {
		case !strings.HasPrefix(attribute.Type, "Binary") && size <= budget && !clashes && c.admits(attribute.Value):
			set(renamed, attribute.Value)
			taken = append(taken, renamed)
			budget -= size
		case len(omitted)+len(name) < maxOmittedLength:
			omitted += "," + name
		}
	}
	return strings.TrimPrefix(omitted, ",")
}

// isAttributeName holds an envelope's attributes to the alphabet of SQS's own.
func isAttributeName(name string) bool {
	return name != "" && !strings.ContainsFunc(name, func(r rune) bool {
		return !isAlphanumeric(r) && r != '_' && r != '-' && r != '.'
	})
}

func isAlphanumeric(r rune) bool {
	return 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9'
}

// portableKey is the key itself if every server would read it back unchanged,
// and otherwise its digest, which is as stable and as distinct.
func portableKey(key string) string {
	if len(key) <= maxKeyLength && isPrintableASCII(key) && key == strings.TrimSpace(key) {
		return key
	}
	digest := sha256.Sum256([]byte(key))
	return "sha256:" + hex.EncodeToString(digest[:])
}

// traceValue is value if it could be trace context, and otherwise empty.
func traceValue(value string) string {
	if len(value) > maxTraceLength || !isPrintableASCII(value) {
		return ""
	}
	return value
}

func isPrintableASCII(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r > '~' })
}
