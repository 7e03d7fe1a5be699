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
	"github.com/sqsward/sqsward/worker"
)

// keyTimeout ends a jq expression that would never finish.
const keyTimeout = 10 * time.Second

var errNoValue = errors.New("is missing or empty")

type keyFunc = func(*worker.Message) (string, error)

// idempotencyKey is nil if no key is configured.
func idempotencyKey(settings config.Idempotency) (keyFunc, error) {
	switch {
	case settings.Attribute != "":
		return keyFromAttribute(settings.Attribute), nil
	case settings.Key != "":
		return keyFromBody(settings.Key)
	}
	return nil, nil
}

func keyFromAttribute(name string) keyFunc {
	return func(m *worker.Message) (string, error) {
		attribute := m.Attributes[name]
		key := attribute.Value + base64.StdEncoding.EncodeToString(attribute.Binary) // one of the two is empty
		if key == "" {
			return "", fmt.Errorf("the attribute %s %w", name, errNoValue)
		}
		return key, nil
	}
}

func compilePath(path string) (*gojq.Code, error) {
	query, err := gojq.Parse(path)
	var code *gojq.Code
	if err == nil {
		code, err = gojq.Compile(query)
	}
	if err != nil {
		return nil, fmt.Errorf("%q is not a jq path (%w); write it like .order.id", path, err)
	}
	return code, nil
}

func keyFromBody(path string) (keyFunc, error) {
	code, err := compilePath(path)
	if err != nil {
		return nil, err
	}
	// Messages that lack the field would share this key, and all but the first be deleted unrun.
	if key, err := evaluateKey(code, map[string]any{}); err == nil && key != "" {
		return nil, fmt.Errorf("%q gives the key %q even for an empty body, so different messages could be skipped as duplicates; use a plain path such as .id, or a list such as [.tenant, .id]", path, key)
	}
	return func(m *worker.Message) (string, error) {
		body, err := decodeBody(m.Body)
		if err != nil {
			return "", err
		}
		key, err := evaluateKey(code, body)
		if key == "" && err == nil {
			err = fmt.Errorf("%s in the body %w", path, errNoValue)
		}
		return key, err
	}, nil
}

func evaluateKey(code *gojq.Code, body any) (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), keyTimeout)
	defer cancel()
	results := code.RunWithContext(ctx, body)
	value, found := results.Next()
	if !found {
		return "", nil
	}
	if _, failed := value.(error); failed {
		return "", errors.New("the body does not have the shape that idempotency.key expects") // jq's words would quote it
	}
	if _, more := results.Next(); more {
		return "", errors.New("idempotency.key finds several values in the body; put [ ] around it to make one key of them")
	}
	if isMissing(value) {
		return "", nil
	}
	switch v := value.(type) {
	case string:
		return v, nil
	case bool:
		return "", errors.New("idempotency.key finds true or false in the body, which cannot tell messages apart")
	}
	key, err := gojq.Marshal(value)
	return string(key), err
}

// isMissing holds of a key made of several parts if any part is missing.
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
