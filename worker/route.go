package worker

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// RouteByField returns a handler that passes each message to the handler for
// its type, which is the text of a field in its JSON body. Dots lead into
// nested objects, as in "detail.type".
//
// The second result is for [Config.Partition], so that an outage behind one type
// holds up no other:
//
//	config.Handler, config.Partition = worker.RouteByField("type", handlers)
//
// A message is a permanent failure if it has no type, with the cause "no-type",
// or one that is not in handlers, with the cause "unknown-type".
func RouteByField(field string, handlers map[string]Handler) (Handler, func(*Message) string) {
	path := strings.Split(field, ".")
	return route("the field "+field, handlers, func(m *Message) (string, error) { return textAt(m.Body, path) })
}

// RouteByAttribute is [RouteByField] for a type that is in a message attribute.
func RouteByAttribute(name string, handlers map[string]Handler) (Handler, func(*Message) string) {
	return route("the attribute "+name, handlers, func(m *Message) (string, error) { return m.Attributes[name].Value, nil })
}

// typeName matches what is safe to quote. Anything else may be a message's data.
var typeName = regexp.MustCompile(`^[\w.:/ -]{1,64}$`)

func route(where string, handlers map[string]Handler, typeOf func(*Message) (string, error)) (Handler, func(*Message) string) {
	handlers = maps.Clone(handlers)
	maps.DeleteFunc(handlers, func(_ string, handler Handler) bool { return handler == nil })
	known := slices.Sorted(maps.Keys(handlers))

	handle := func(ctx context.Context, m *Message) error {
		name, err := typeOf(m)
		switch handler := handlers[name]; {
		case err != nil:
			return err
		case handler != nil:
			return handler(ctx, m)
		case name == "":
			return invalid(fmt.Errorf("%s is missing or empty; set it to one of %q", where, known), "no-type")
		case typeName.MatchString(name):
			return invalid(fmt.Errorf("%s is %q, and there are handlers only for %q", where, name, known), "unknown-type")
		}
		return invalid(fmt.Errorf("%s is none of %q", where, known), "unknown-type")
	}
	partition := func(m *Message) string {
		if name, _ := typeOf(m); handlers[name] != nil { // a sender must not be able to add partitions
			return name
		}
		return ""
	}
	return handle, partition
}

// textAt gives a string's text, "" for null or a missing field, and any other value as it is written.
func textAt(body []byte, path []string) (string, error) {
	value := json.RawMessage(bytes.TrimPrefix(body, []byte("\uFEFF")))
	for _, name := range path {
		var fields map[string]json.RawMessage
		if err := json.Unmarshal(value, &fields); err != nil {
			if _, broken := errors.AsType[*json.SyntaxError](err); broken {
				return "", undecodable(err)
			}
		}
		value = fields[name]
		if value == nil {
			return "", nil
		}
	}
	var text string
	if json.Unmarshal(value, &text) != nil {
		text = string(value)
	}
	return text, nil
}
