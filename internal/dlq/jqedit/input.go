package jqedit

import (
	"encoding/base64"
	"encoding/json"
	"strings"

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

// decode keeps numbers as they were written.
func decode(body string) (value any, isJSON bool) {
	decoder := json.NewDecoder(strings.NewReader(body))
	decoder.UseNumber()
	if decoder.Decode(&value) != nil || strings.Trim(body[decoder.InputOffset():], spaces) != "" {
		return body, false
	}
	return value, true
}
