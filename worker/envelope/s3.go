package envelope

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"slices"

	"github.com/sqsward/sqsward/worker"
)

func isS3TestEvent(fields object) bool {
	return fields.text("Event") == "s3:TestEvent" && fields.hasText("Bucket") && fields["Records"] == nil
}

func s3TestEvent(drop bool) error {
	const cause = "s3-test-event"
	if drop {
		return worker.WithCause(worker.Drop(errors.New("the message is S3's test event")), cause)
	}
	return refuse(cause, errors.New("the message is S3's test event, which names no object; discard it, or have test events dropped"))
}

func openS3Event(m *worker.Message, fields object) (bool, error) {
	var records []json.RawMessage
	isList := json.Unmarshal(fields["Records"], &records) == nil
	if !isList || len(records) == 0 {
		return false, nil
	}
	record := parseObject(records[0])
	entity := record.object("s3")
	if record.text("eventSource") != "aws:s3" || entity == nil {
		return false, nil
	}
	if len(records) > 1 {
		// Passing on one would lose the others when the message is deleted.
		return false, refuse("s3-many-records", fmt.Errorf("the S3 notification has %d records and a handler takes one; handle it without unwrapping", len(records)))
	}
	key, err := url.QueryUnescape(entity.object("object").text("key"))
	if err != nil {
		return false, refuse("bad-envelope", errors.New("the object key in the S3 notification is not URL-encoded"))
	}
	replace(m, records[0], map[string]string{
		"s3-event-name": record.text("eventName"),
		"s3-bucket":     entity.object("bucket").text("name"),
		"s3-key":        key,
	})
	return true, nil
}

// sizeAttributes mark a message as an extended client's pointer.
var sizeAttributes = []string{"ExtendedPayloadSize", "SQSLargePayloadSize"}

func (c Config) openPointer(ctx context.Context, m *worker.Message, target object) error {
	bucket, key := target.text("s3BucketName"), target.text("s3Key")
	if bucket == "" || key == "" {
		return refuse("bad-envelope", errors.New("the S3 pointer lacks s3BucketName or s3Key"))
	}
	payload, err := c.Fetch(ctx, bucket, key)
	if err != nil {
		return err
	}
	replace(m, payload, nil)
	// A handler that uses an extended client would take these to mean a pointer.
	for _, name := range sizeAttributes {
		delete(m.Attributes, name)
	}
	return nil
}

// parsePointer reads ["CLASS", {"s3BucketName": …, "s3Key": …}]. Some clients send
// the object alone, and only their size attribute tells it from a user's own JSON.
func parsePointer(m *worker.Message) (object, bool) {
	if !bytes.HasPrefix(bytes.TrimSpace(m.Body), []byte("[")) {
		if !slices.ContainsFunc(sizeAttributes, func(name string) bool { return m.Attributes[name].Value != "" }) {
			return nil, false
		}
		target := parseObject(m.Body)
		return target, target["s3BucketName"] != nil || target["s3Key"] != nil
	}
	var pair []json.RawMessage
	var class string
	if json.Unmarshal(m.Body, &pair) != nil || len(pair) != 2 || json.Unmarshal(pair[0], &class) != nil {
		return nil, false
	}
	known := class == "software.amazon.payloadoffloading.PayloadS3Pointer" || class == "com.amazon.sqs.javamessaging.MessageS3Pointer"
	return parseObject(pair[1]), known
}
