package workconfig

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/itchyny/gojq"

	"github.com/sqsward/sqsward/config"
	"github.com/sqsward/sqsward/internal/text/human"
	"github.com/sqsward/sqsward/worker"
)

const (
	// jqTimeout ends an expression that would never finish.
	jqTimeout = 10 * time.Second
	// partitionTimeout is short because the messages of a poll wait for their keys.
	partitionTimeout = 100 * time.Millisecond
)

var errSeveral = errors.New("the expression finds several values in the body")

// field is a value that each message carries: in an attribute, or at a jq path of its body.
type field struct {
	attribute, path string
	code            *gojq.Code
}

// fieldAt is nil if neither a path nor an attribute is set.
func fieldAt(path, attribute string) (*field, error) {
	switch {
	case attribute != "":
		return &field{attribute: attribute}, nil
	case path == "":
		return nil, nil
	}
	f := &field{path: path}
	query, err := gojq.Parse(path)
	if err == nil {
		f.code, err = gojq.Compile(query)
	}
	if err != nil {
		return nil, fmt.Errorf("%q is not a jq path (%w); write it like .order.id", path, err)
	}
	return f, nil
}

func (f *field) String() string {
	if f.code == nil {
		return "the attribute " + f.attribute
	}
	return f.path + " in the body"
}

// read never quotes the message in its error. With errSeveral it gives the first value.
func (f *field) read(m *worker.Message, timeout time.Duration) (value any, err error) {
	if f.code == nil {
		attribute := m.Attributes[f.attribute]
		value = attribute.Value + base64.StdEncoding.EncodeToString(attribute.Binary) // one of the two is empty
	} else {
		value, err = f.evaluate(m.Body, timeout)
	}
	if err == nil && isMissing(value) {
		err = fmt.Errorf("%s is missing or empty", f)
	}
	return value, err
}

func (f *field) evaluate(body []byte, timeout time.Duration) (any, error) {
	document, err := decodeBody(body)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	results := f.code.RunWithContext(ctx, document)
	value, found := results.Next()
	if !found {
		return nil, nil // and Next must not be called again
	}
	if _, failed := value.(error); failed {
		return nil, fmt.Errorf("the body does not have the shape that %s expects", f.path) // jq's words would quote it
	}
	if _, more := results.Next(); more {
		return value, errSeveral
	}
	return value, nil
}

// isMissing holds of a value made of several parts if any part is missing.
func isMissing(value any) bool {
	var parts []any
	switch v := value.(type) {
	case []any:
		parts = v
	case map[string]any:
		parts = slices.Collect(maps.Values(v))
	default:
		return value == nil || value == ""
	}
	return len(parts) == 0 || slices.ContainsFunc(parts, isMissing)
}

func asText(value any) string {
	if text, ok := value.(string); ok {
		return text
	}
	encoded, _ := gojq.Marshal(value) // whatever jq gives, it can write
	return string(encoded)
}

// idempotencyKey is nil if no key is configured.
func idempotencyKey(settings config.Idempotency) (func(*worker.Message) (string, error), error) {
	f, err := fieldAt(settings.Key, settings.Attribute)
	if f == nil {
		return nil, err
	}
	// Messages that lack the field would share this key, and all but the first be deleted unrun.
	if key, err := f.key(&worker.Message{Body: []byte("{}")}); err == nil {
		return nil, fmt.Errorf("%q gives the key %q even for an empty body, so different messages could be skipped as duplicates; use a plain path such as .id, or a list such as [.tenant, .id]", f.path, key)
	}
	return f.key, nil
}

func (f *field) key(m *worker.Message) (string, error) {
	value, err := f.read(m, jqTimeout)
	switch _, isBool := value.(bool); {
	case errors.Is(err, errSeveral):
		return "", fmt.Errorf("%w; put [ ] around idempotency.key to make one key of them", err)
	case err != nil:
		return "", err
	case isBool:
		return "", errors.New("idempotency.key finds true or false in the body, which cannot tell messages apart")
	}
	return asText(value), nil
}

// partition is empty for a message that lacks the field, which is then run like any other.
func (f *field) partition(m *worker.Message) string {
	if value, _ := f.read(m, partitionTimeout); !isMissing(value) {
		return asText(value)
	}
	return ""
}

func (f *field) cost(m *worker.Message) (float64, error) {
	value, err := f.read(m, jqTimeout)
	if errors.Is(err, errSeveral) {
		return 0, fmt.Errorf("%w; sum them, as in [.parts[].tokens] | add", err)
	} else if err != nil {
		return 0, err
	}
	cost, err := human.ParseNumber(asText(value))
	if err != nil {
		return 0, fmt.Errorf("%s %w", f, err)
	}
	return cost, nil
}
