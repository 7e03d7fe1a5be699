package jqedit

import (
	"regexp"
	"slices"
)

var (
	stringLiteral = regexp.MustCompile(`([^.\[])"(?:[^"\\]|\\.)*"`)
	// pathStart is a field that follows no other step of a path.
	pathStart = regexp.MustCompile(`(?:^|[^\w\])"?.])\.(?:([A-Za-z_]\w*)|\[?"([^"\\]+)")`)
)

// fieldsOf lists the fields with which an expression's paths begin.
func fieldsOf(expression string) (fields []string) {
	for _, found := range pathStart.FindAllStringSubmatch(stringLiteral.ReplaceAllString(expression, `$1""`), -1) {
		fields = append(fields, found[1]+found[2])
	}
	return fields
}

// Misses names a field that shows the expression to be meant for the payload and
// not for its envelope, or else is empty. An assignment may name a new field.
func (p *Program) Misses(envelope, payload string) string {
	fieldIn := func(body string) int {
		value, _ := decode(body)
		object, _ := value.(map[string]any)
		return slices.IndexFunc(p.fields, func(field string) bool {
			_, has := object[field]
			return has
		})
	}
	if len(p.fields) == 0 || fieldIn(envelope) >= 0 {
		return ""
	}
	if i := fieldIn(payload); i >= 0 || p.Assigns() {
		return p.fields[max(i, 0)]
	}
	return ""
}
