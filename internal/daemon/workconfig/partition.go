package workconfig

import (
	"context"
	"time"

	"github.com/itchyny/gojq"

	"github.com/sqsward/sqsward/config"
	"github.com/sqsward/sqsward/worker"
	"github.com/sqsward/sqsward/worker/envelope"
)

// partitionTimeout is short because the messages of a poll wait for their keys.
const partitionTimeout = 100 * time.Millisecond

// partitionKey is nil if no partition is configured. A message that lacks the
// key has no partition, and is run like any other.
func partitionKey(settings config.Partition, body config.Body) (func(*worker.Message) string, error) {
	var read func(*worker.Message) string
	switch {
	case settings.Attribute != "":
		read = func(m *worker.Message) string {
			key, _ := keyFromAttribute(settings.Attribute)(m)
			return key
		}
	case settings.Key != "":
		code, err := compilePath(settings.Key)
		if err != nil {
			return nil, err
		}
		read = func(m *worker.Message) string { return partitionIn(code, m.Body) }
	default:
		return nil, nil
	}
	return InsideEnvelopes(read, body), nil
}

// InsideEnvelopes gives read the message as the handler will see it, but fetches nothing.
func InsideEnvelopes(read func(*worker.Message) string, body config.Body) func(*worker.Message) string {
	if read == nil || len(body.Unwrap) == 0 {
		return read
	}
	unwrap := envelope.Unwrap(envelopesOf(body))
	return func(m *worker.Message) string {
		_ = unwrap(context.Background(), m) // m is a copy, and a bad envelope is reported when it runs
		return read(m)
	}
}

func partitionIn(code *gojq.Code, body []byte) string {
	value, err := decodeBody(body)
	if err != nil {
		return ""
	}
	ctx, cancel := context.WithTimeout(context.Background(), partitionTimeout)
	defer cancel()
	key, found := code.RunWithContext(ctx, value).Next()
	switch key := key.(type) {
	case string:
		return key
	case error:
		return ""
	}
	if !found || isMissing(key) {
		return ""
	}
	text, _ := gojq.Marshal(key) // whatever jq gives, it can write
	return string(text)
}
