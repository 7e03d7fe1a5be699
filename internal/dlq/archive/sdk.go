package archive

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/sqs/types"

	"github.com/sqsward/sqsward/internal/dlq"
)

// fields is an object whose names are compared as the SDKs vary them: MessageId,
// messageId and message_id are one. A null counts as absent.
type fields map[string]json.RawMessage

func fieldsOf(object map[string]json.RawMessage) fields {
	f := fields{}
	for _, name := range slices.Sorted(maps.Keys(object)) {
		if key := plainName(name); f[key] == nil && string(object[name]) != "null" {
			f[key] = object[name]
		}
	}
	return f
}

func plainName(name string) string { return strings.ToLower(strings.ReplaceAll(name, "_", "")) }

func (f fields) get(name string) json.RawMessage { return f[plainName(name)] }

// isMessage asks for more than a "body", which any JSON may have.
func (f fields) isMessage() bool {
	received := f.get("ReceiptHandle") != nil || f.get("MD5OfBody") != nil || f.get("MessageAttributes") != nil || f.get("MessageId") != nil
	return (received && f.get("Body") != nil) || f.get("MessageBody") != nil
}

func (f fields) text(name string) (text string, _ error) {
	if value := f.get(name); value != nil && json.Unmarshal(value, &text) != nil {
		return "", wrongType(name, value)
	}
	return text, nil
}

// object takes PHP's empty list for an empty object.
func (f fields) object(name string) (object map[string]json.RawMessage, _ error) {
	var list []any
	value := f.get(name)
	if value == nil || json.Unmarshal(value, &object) == nil || (json.Unmarshal(value, &list) == nil && len(list) == 0) {
		return object, nil
	}
	return nil, wrongType(name, value)
}

func wrongType(name string, value json.RawMessage) error {
	kind := map[byte]string{'{': "object", '[': "array", '"': "string", 't': "bool", 'f': "bool"}[value[0]]
	return fmt.Errorf("%s cannot be a JSON %s", name, cmp.Or(kind, "number"))
}

var systemAttributes = types.MessageSystemAttributeName("").Values()

// letter reads a message as an SDK, the AWS CLI or a Lambda event gives it, or as it is sent.
func (f fields) letter() (dlq.Letter, error) {
	body, bodyErr := f.text("Body")
	sentBody, sentErr := f.text("MessageBody")
	id, idErr := f.text("MessageId")
	system, systemErr := f.object("Attributes")
	own, ownErr := f.object("MessageAttributes")
	if err := cmp.Or(bodyErr, sentErr, idErr, systemErr, ownErr); err != nil {
		return dlq.Letter{}, err
	}
	body = cmp.Or(body, sentBody)
	m := types.Message{MessageId: &id, Body: &body, Attributes: map[string]string{}, MessageAttributes: map[string]types.MessageAttributeValue{}}
	known := fieldsOf(system)
	for _, name := range systemAttributes {
		if value := known.get(string(name)); value != nil {
			m.Attributes[string(name)] = scalar(value)
		}
	}
	if group := f.get("MessageGroupId"); group != nil {
		m.Attributes["MessageGroupId"] = scalar(group)
	}
	for name, value := range own {
		attribute, err := attributeOf(value)
		if err != nil {
			return dlq.Letter{}, fmt.Errorf("attribute %.40q: %w", name, err)
		}
		m.MessageAttributes[name] = attribute
	}
	return dlq.FromSQS(m), nil
}

func attributeOf(value json.RawMessage) (a types.MessageAttributeValue, _ error) {
	var object map[string]json.RawMessage
	if json.Unmarshal(value, &object) != nil {
		return a, errors.New("it is not an object with a DataType and a value")
	}
	f := fieldsOf(object)
	kind, kindErr := f.text("DataType")
	text, textErr := f.text("StringValue")
	a.DataType, a.StringValue = &kind, &text
	binary := f.get("BinaryValue")
	if err := cmp.Or(kindErr, textErr); err != nil || binary == nil {
		return a, err
	}
	if object["binary_value"] != nil && binary[0] == '"' {
		return a, errors.New("binary_value is ambiguous, as it could be raw bytes (which Ruby writes) or base64; give it as BinaryValue, in base64")
	}
	var err error
	a.BinaryValue, err = bytesOf(binary)
	return a, err
}

// bytesOf reads base64, and the two forms in which JavaScript writes bytes.
func bytesOf(value json.RawMessage) ([]byte, error) {
	var (
		text   string
		buffer struct{ Data []byte }
		array  map[string]byte
	)
	switch {
	case json.Unmarshal(value, &text) == nil:
		if data, err := base64.StdEncoding.DecodeString(text); err == nil {
			return data, nil
		}
	case json.Unmarshal(value, &buffer.Data) == nil, json.Unmarshal(value, &buffer) == nil && buffer.Data != nil:
		return buffer.Data, nil
	case json.Unmarshal(value, &array) == nil:
		var data []byte
		for i := range len(array) {
			if b, ok := array[strconv.Itoa(i)]; ok {
				data = append(data, b)
			}
		}
		if len(data) == len(array) {
			return data, nil
		}
	}
	return nil, errors.New("BinaryValue is neither base64 nor a list of bytes")
}

// list is the messages of an answer, of a Lambda event or of a batch to send.
func (f fields) list() json.RawMessage {
	for _, name := range []string{"Messages", "Records", "Entries"} {
		if list := f.get(name); list != nil {
			return list
		}
	}
	return nil
}

// isEmptyAnswer is true of a receive that brought only an SDK's notes on the call.
func isEmptyAnswer(object map[string]json.RawMessage) bool {
	for name := range object {
		if !slices.Contains([]string{"messages", "responsemetadata", "resultmetadata", "$metadata", "@metadata"}, plainName(name)) {
			return false
		}
	}
	return true
}
