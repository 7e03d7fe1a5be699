package envelope_test

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/sqsward/sqsward/internal/failure"
	"github.com/sqsward/sqsward/worker"
	"github.com/sqsward/sqsward/worker/envelope"
)

const (
	payload   = `{"id": 9007199254740993, "price":10.50}`
	topic     = "arn:aws:sns:us-east-1:123456789012:orders"
	record    = `{"eventSource":"aws:s3","eventName":"ObjectCreated:Put","s3":{"bucket":{"name":"uploads"},"object":{"key":"a+b%2B%C3%A9.pdf"}}}`
	s3Event   = `{"Records":[` + record + `]}`
	testEvent = `{"Service":"Amazon S3","Event":"s3:TestEvent","Time":"2026-01-02T03:04:05.000Z","Bucket":"uploads"}`
)

func viaSNS(message, moreFields string) string {
	return `{"Type":"Notification","MessageId":"sns-1","TopicArn":"` + topic + `","Timestamp":"2026-01-02T03:04:05.000Z",` +
		`"UnsubscribeURL":"https://example.com/u",` + moreFields + `"Message":` + strconv.Quote(message) + `}`
}

func viaEventBridge(detail string) string {
	return `{"version":"0","id":"ev-1","detail-type":"Order placed","source":"shop","account":"123456789012",` +
		`"time":"2026-01-02T03:04:05Z","region":"us-east-1","resources":[],"detail":` + detail + `}`
}

func pointer(key string) string {
	return `["software.amazon.payloadoffloading.PayloadS3Pointer",{"s3BucketName":"payloads","s3Key":"` + key + `"}]`
}

var everything = envelope.Config{SNS: true, EventBridge: true, S3Events: true,
	Fetch: func(_ context.Context, bucket, key string) ([]byte, error) {
		return []byte(map[string]string{"payloads/order": payload, "payloads/loop": pointer("loop")}[bucket+"/"+key]), nil
	},
}

func unwrap(t *testing.T, config envelope.Config, body string) (*worker.Message, error) {
	t.Helper()
	m := &worker.Message{Body: []byte(body)}
	return m, envelope.Unwrap(config)(t.Context(), m)
}

func text(value string) worker.Attribute { return worker.Attribute{Type: "String", Value: value} }

func TestEnvelopesComeOffHoweverTheyNest(t *testing.T) {
	oldPointer := strings.Replace(pointer("order"), "software.amazon.payloadoffloading.PayloadS3Pointer", "com.amazon.sqs.javamessaging.MessageS3Pointer", 1)
	for body, want := range map[string]string{
		viaSNS(payload, ""):                    payload,
		viaSNS("plain\ntext", ""):              "plain\ntext",
		"\n " + viaEventBridge(payload):        payload,
		viaSNS(viaEventBridge(payload), ""):    payload,
		viaEventBridge(viaSNS(payload, "")):    payload,
		viaSNS(s3Event, ""):                    record,
		viaSNS(pointer("order"), ""):           payload,
		viaEventBridge(strconv.Quote(payload)): payload,
		viaEventBridge(`"plain text"`):         "plain text",
		oldPointer:                             payload,
	} {
		if m, err := unwrap(t, everything, body); err != nil || string(m.Body) != want {
			t.Errorf("%s\ngave %s, %v", body, m.Body, err)
		}
	}
}

func TestLookalikesAreLeftAlone(t *testing.T) {
	for _, body := range []string{
		`{"Message":"hello","TopicArn":"` + topic + `"}`,
		`{"Type":"Notification","MessageId":"1","Message":"hello","TopicArn":"` + topic + `"}`,
		strings.Replace(viaSNS(payload, ""), topic, "orders", 1),
		strings.Replace(viaSNS(payload, ""), `"Notification"`, `"SubscriptionConfirmation"`, 1),
		strings.Replace(viaSNS(payload, ""), `"Message"`, `"message"`, 1),
		`{"source":"shop","detail":{"id":1}}`,
		`{"Records":[{"eventSource":"aws:dynamodb"}]}`, `{"Records":[]}`, `{"Records":7}`,
		`["a",{"s3BucketName":"payloads","s3Key":"order"}]`,
		`{"s3BucketName":"payloads","s3Key":"order"}`,
		`[1,2]`, `null`, `{`, `not JSON`, ``,
	} {
		if m, err := unwrap(t, everything, body); err != nil || string(m.Body) != body || m.Attributes != nil {
			t.Errorf("%s\ngave %s, %v, %v", body, m.Body, m.Attributes, err)
		}
	}
}

func TestOnlyTheEnvelopesAskedForAreOpened(t *testing.T) {
	for _, body := range []string{viaSNS(payload, ""), viaEventBridge(payload), s3Event, testEvent, pointer("order")} {
		if m, err := unwrap(t, envelope.Config{}, body); err != nil || string(m.Body) != body {
			t.Errorf("%s\ngave %s, %v", body, m.Body, err)
		}
	}
}

func TestSNSAttributesJoinTheMessagesOwnWithoutChangingThem(t *testing.T) {
	original := map[string]worker.Attribute{"own": text("kept")}
	m := &worker.Message{Attributes: original, Body: []byte(viaSNS(pointer("order"), `"Subject":"Hello","MessageAttributes":{
		"tenant":{"Type":"String","Value":"acme"}, "count":{"Type":"Number","Value":"3"}, "bare":{"Type":"Number","Value":4},
		"blob":{"Type":"Binary","Value":"AAE="}, "ExtendedPayloadSize":{"Type":"Number","Value":"39"},
		"sns-topic-arn":{"Type":"String","Value":"another"}},`))}
	if err := envelope.Unwrap(everything)(t.Context(), m); err != nil {
		t.Fatal(err)
	}
	want := map[string]worker.Attribute{
		"own": text("kept"), "tenant": text("acme"), "count": {Type: "Number", Value: "3"}, "bare": {Type: "Number", Value: "4"},
		"blob":           {Type: "Binary", Binary: []byte{0, 1}},
		"sns-message-id": text("sns-1"), "sns-topic-arn": text(topic), "sns-subject": text("Hello"),
	}
	if diff := cmp.Diff(want, m.Attributes); diff != "" {
		t.Errorf("attributes (-want +got):\n%s", diff)
	}
	if len(original) != 1 {
		t.Errorf("the shared map became %v", original)
	}
}

func TestAnS3EventGivesItsKeyDecoded(t *testing.T) {
	m, err := unwrap(t, everything, s3Event)
	want := map[string]worker.Attribute{"s3-event-name": text("ObjectCreated:Put"), "s3-bucket": text("uploads"), "s3-key": text("a b+é.pdf")}
	if diff := cmp.Diff(want, m.Attributes); diff != "" || err != nil {
		t.Errorf("error %v, attributes (-want +got):\n%s", err, diff)
	}
}

func TestWhatCannotBeOpenedIsNeverRetried(t *testing.T) {
	for _, c := range []struct {
		config     envelope.Config
		body, want string
	}{
		{everything, testEvent, "permanent s3-test-event"},
		{envelope.Config{SNS: true, DropS3TestEvents: true}, viaSNS(testEvent, ""), "drop s3-test-event"},
		{everything, `{"Records":[` + record + `,` + record + `]}`, "permanent s3-many-records"},
		{everything, strings.Replace(s3Event, "%2B", "%", 1), "permanent bad-envelope"},
		{everything, viaSNS("x", `"MessageAttributes":{"b":{"Type":"Binary","Value":"!"}},`), "permanent bad-envelope"},
		{everything, pointer(""), "permanent bad-envelope"},
		{everything, pointer("loop"), "permanent envelope-too-deep"},
	} {
		_, err := unwrap(t, c.config, c.body)
		if got := fmt.Sprint(worker.ClassOf(t.Context(), err), " ", failure.Notes(err).Cause); got != c.want {
			t.Errorf("%s\ngave %s (%v), want %s", c.body, got, err, c.want)
		}
	}
}

func ExampleUnwrap() {
	prepare := envelope.Unwrap(envelope.Config{SNS: true, EventBridge: true}) // for worker.Config.Prepare

	m := &worker.Message{Body: []byte(viaSNS(viaEventBridge(`{"order":42}`), ""))}
	if err := prepare(context.Background(), m); err == nil {
		fmt.Println(m.Attributes["eventbridge-detail-type"].Value, string(m.Body))
	}
	// Output: Order placed {"order":42}
}

func TestEveryClientsPointerIsFetched(t *testing.T) {
	const bare = `{"s3BucketName":"payloads","s3Key":"order"}`
	for _, attribute := range []string{"ExtendedPayloadSize", "SQSLargePayloadSize"} {
		for _, body := range []string{bare, pointer("order"), payload} {
			m := &worker.Message{Body: []byte(body), Attributes: map[string]worker.Attribute{attribute: {Type: "Number", Value: "39"}}}
			if err := envelope.Unwrap(everything)(t.Context(), m); err != nil || string(m.Body) != payload {
				t.Errorf("%s with %s gave %s, %v", body, attribute, m.Body, err)
			}
		}
		m, err := unwrap(t, everything, viaSNS(bare, `"MessageAttributes":{"`+attribute+`":{"Type":"Number","Value":"39"}},`))
		if _, kept := m.Attributes[attribute]; err != nil || string(m.Body) != payload || kept {
			t.Errorf("inside SNS, %s gave %s, %v, %v", attribute, m.Body, m.Attributes, err)
		}
	}
}
