package archive

import (
	"errors"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/sqsward/sqsward/internal/dlq"
)

func messagesIn(text string) (messages []dlq.Message, err error) {
	for l, damage := range Read(strings.NewReader(text)) {
		if damage != nil {
			return nil, damage
		}
		messages = append(messages, l.Message)
	}
	return messages, nil
}

func TestTheShapesOfTheSDKsAreReadWithTheirAttributes(t *testing.T) {
	file := func(name string) string {
		text, err := os.ReadFile("testdata/" + name)
		if err != nil {
			t.Fatal(err)
		}
		return string(text)
	}
	tenant := map[string]dlq.Attribute{"tenant": {Type: "String", Value: "acme"}}
	trace := map[string]dlq.Attribute{"trace": {Type: "Binary", Binary: []byte{0, 255}}}
	binary := func(value string) string {
		return `{"$metadata":{},"Messages":[{"Body":"a","MessageAttributes":{"trace":{"DataType":"Binary","BinaryValue":` + value + `}}}]}`
	}
	for text, want := range map[string][]dlq.Message{
		file("lambda-event.json"):                  {{Body: `{"order":1}`, Attributes: tenant}, {Body: `{"order":2}`, Attributes: trace}},
		file("ruby-dump.jsonl"):                    {{Body: `{"order":1}`, Attributes: tenant}, {Body: `{"order":2}`, Attributes: tenant}},
		binary(`{"0":0,"1":255}`):                  {{Body: "a", Attributes: trace}},
		binary(`{"type":"Buffer","data":[0,255]}`): {{Body: "a", Attributes: trace}},
		`{"messages":[{"messageId":"1","body":"a","attributes":{"MESSAGE_GROUP_ID":"g"}}]}`:      {{Body: "a", GroupID: "g"}},
		`{"Entries":[{"Id":"1","MessageBody":"a","MessageGroupId":"g","MessageAttributes":[]}]}`: {{Body: "a", GroupID: "g"}},
		`{"ResponseMetadata":{"HTTPStatusCode":200}} {"Messages":null,"ResultMetadata":{}}`:      nil,
	} {
		if got, err := messagesIn(text); err != nil || !cmp.Equal(got, want) {
			t.Errorf("%s\ngives %+v, %v", text, got, err)
		}
	}
	for text, want := range map[string]string{
		binary(`"b'\\x00'"`): "neither base64",
		`{"message_id":"1","body":"a","message_attributes":{"t":{"data_type":"Binary","binary_value":"abcd"}}}`: "could be raw bytes",
		`{"messageId":"1","body":{"order":1}}`: "Body cannot be a JSON object",
	} {
		if _, err := messagesIn(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gives %v, want %q", text, err, want)
		}
	}
}

func TestOtherJSONIsNotRecognised(t *testing.T) {
	for _, text := range []string{`{"title":"a post","body":"its text"}`, `{"Records":[{"eventSource":"aws:s3"}]}`, `["a"]`, `7`} {
		_, err := messagesIn(text)
		if damage, ok := errors.AsType[*Damage](err); !ok || !damage.Unrecognised {
			t.Errorf("%s gives %v", text, err)
		}
	}
}
