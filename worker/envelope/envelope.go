// Package envelope takes messages out of the wrappers that SNS, EventBridge, S3
// and the extended client libraries put around them.
//
// Only the handler sees the unwrapped message. The one in the queue, and so the
// dead letter, stays as it was sent.
package envelope

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"maps"

	"github.com/sqsward/sqsward/internal/failure"
	"github.com/sqsward/sqsward/worker"
)

// maxDepth is far more than real routes nest, and ends a pointer to itself.
const maxDepth = 8

// Config names the envelopes to open. The zero value opens none.
type Config struct {
	// SNS replaces a notification with its Message. It adds the notification's
	// attributes, and sns-message-id, sns-topic-arn and sns-subject.
	SNS bool
	// EventBridge replaces an event with its detail, which may be a string. It adds
	// eventbridge-id, -source, -detail-type, -account, -region and -time.
	EventBridge bool
	// S3Events replaces an S3 notification with its one record. It adds the
	// attributes s3-event-name, s3-bucket and s3-key, which is decoded. A
	// notification with several records is a permanent failure.
	S3Events bool
	// DropS3TestEvents deletes the message that S3 sends when notifications are
	// set up. Otherwise S3Events makes it a permanent failure.
	DropS3TestEvents bool
	// Fetch, if set, replaces an extended client's pointer with the object that
	// it names. The sender chooses both arguments, so use package s3payload,
	// which checks the bucket and the size.
	Fetch func(ctx context.Context, bucket, key string) ([]byte, error)
}

// Unwrap returns a [worker.Config.Prepare] that opens the configured envelopes,
// however they are nested. It leaves any other message as it is.
func Unwrap(config Config) worker.Handler {
	return func(ctx context.Context, m *worker.Message) error {
		for range maxDepth + 1 {
			if opened, err := config.open(ctx, m); err != nil || !opened {
				return err
			}
		}
		return refuse("envelope-too-deep", fmt.Errorf("the message is inside more than %d envelopes; look for a loop between topics, buses or pointers", maxDepth))
	}
}

// open takes off the outermost envelope, if there is one.
func (c Config) open(ctx context.Context, m *worker.Message) (bool, error) {
	if c.Fetch != nil {
		if target, ok := parsePointer(m); ok {
			return true, c.openPointer(ctx, m, target)
		}
	}
	switch fields := parseObject(m.Body); {
	case c.SNS && isSNS(fields):
		return true, openSNS(m, fields)
	case c.EventBridge && isEventBridge(fields):
		openEventBridge(m, fields)
		return true, nil
	case (c.S3Events || c.DropS3TestEvents) && isS3TestEvent(fields):
		return false, s3TestEvent(c.DropS3TestEvents)
	case c.S3Events:
		return openS3Event(m, fields)
	}
	return false, nil
}

// object is a JSON object. Unlike a struct it matches names by case, and it
// keeps each value's bytes.
type object map[string]json.RawMessage

// parseObject returns nil for anything else.
func parseObject(data []byte) object {
	var fields object
	if json.Unmarshal(data, &fields) != nil {
		return nil
	}
	return fields
}

func (o object) object(name string) object { return parseObject(o[name]) }

// text is empty unless the field is a string.
func (o object) text(name string) string {
	var value string
	_ = json.Unmarshal(o[name], &value)
	return value
}

func (o object) hasText(names ...string) bool {
	for _, name := range names {
		if !bytes.HasPrefix(o[name], []byte(`"`)) {
			return false
		}
	}
	return true
}

// replace gives m a new body and a map of attributes of its own, because a
// later run of the message shares the old one.
func replace(m *worker.Message, body []byte, facts map[string]string) {
	attributes := make(map[string]worker.Attribute, len(m.Attributes)+len(facts))
	maps.Copy(attributes, m.Attributes)
	for name, value := range facts {
		if value != "" {
			attributes[name] = worker.Attribute{Type: "String", Value: value}
		}
	}
	m.Body, m.Attributes = body, attributes
}

func refuse(cause string, err error) error {
	return &failure.Note{Err: err, Class: string(worker.ClassPermanent), Cause: cause, Invalid: true}
}
