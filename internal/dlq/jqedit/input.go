package jqedit

import (
	"encoding/base64"
	"encoding/json"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/tidwall/gjson"

	"github.com/sqsward/sqsward/internal/dlq"
)

// variables gives each variable's value. A program gets only those that it names.
var variables = map[string]func(dlq.Letter) any{
	"$id":     func(l dlq.Letter) any { return l.ID },
	"$cause":  func(l dlq.Letter) any { return l.Cause },
	"$source": func(l dlq.Letter) any { return l.Source },
	"$group":  func(l dlq.Letter) any { return l.GroupID },
	"$step":   func(l dlq.Letter) any { return l.Failure().Step },
	"$error":  func(l dlq.Letter) any { return l.Failure().Error },
	"$detail": func(l dlq.Letter) any { return l.Failure().Detail },
	"$reason": func(l dlq.Letter) any { return l.Reason() },
	"$attributes": func(l dlq.Letter) any {
		attributes := make(map[string]any, len(l.Attributes))
		for name, a := range l.Attributes {
			attributes[name] = a.Value + base64.StdEncoding.EncodeToString(a.Binary) // one of the two is empty
		}
		return attributes
	},
}

// input is as much of a body as the expression can look at. Most of the cost of a
// search would be in building values that it never reads, which gjson can skip.
func (p *Program) input(body string) any {
	object := gjson.Parse(body)
	if p.readsAll || !object.IsObject() || mayBeTooDeep(body) || !gjson.Valid(body) {
		value, _ := decode(body)
		return value
	}
	fields := map[string]any{}
	object.ForEach(func(key, value gjson.Result) bool {
		if name := textOf(key); slices.Contains(p.reads, name) {
			fields[name] = valueOf(value)
		}
		return true // of two fields with one name, the last counts
	})
	return fields
}

// mayBeTooDeep is for the limit of encoding/json, which decides what counts as JSON.
func mayBeTooDeep(body string) bool {
	return strings.Count(body, "{")+strings.Count(body, "[") > 10_000
}

func valueOf(v gjson.Result) any {
	switch v.Type {
	case gjson.Number:
		return json.Number(v.Raw)
	case gjson.String:
		return textOf(v)
	default:
		value, _ := decode(v.Raw)
		return value
	}
}

// textOf leaves escapes and broken characters to encoding/json, as an edit does.
func textOf(v gjson.Result) string {
	if !strings.Contains(v.Raw, `\`) && utf8.ValidString(v.Raw) {
		return v.Str
	}
	var text string
	_ = json.Unmarshal([]byte(v.Raw), &text) // valid, as the whole body is
	return text
}

// decode keeps numbers as they were written.
func decode(body string) (value any, isJSON bool) {
	decoder := json.NewDecoder(strings.NewReader(body))
	decoder.UseNumber()
	if decoder.Decode(&value) != nil || strings.Trim(body[decoder.InputOffset():], spaces) != "" {
		return body, false
	}
	return value, true
}
