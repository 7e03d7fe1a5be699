package dlq

import (
	"errors"
	"fmt"
	"strings"

	"github.com/sqsward/sqsward/internal/aws/sqsrules"
)

// Message is the part of a letter that a copy keeps.
type Message struct {
	Body        string               `json:"body"`
	Attributes  map[string]Attribute `json:"attributes,omitempty"`
	GroupID     string               `json:"group_id,omitempty"`
	TraceHeader string               `json:"trace_header,omitempty"`
}

// Attribute is a message attribute. Numbers stay text, as they have up to 38 digits.
type Attribute struct {
	Type   string `json:"type"`
	Value  string `json:"value,omitempty"`
	Binary []byte `json:"binary,omitempty"`
}

// Size is the size that SQS counts against its limit.
func (m Message) Size() int {
	size := len(m.Body)
	for name, a := range m.Attributes {
		size += len(name) + len(a.Type) + len(a.Value) + len(a.Binary)
	}
	return size
}

// Check reports why SQS would refuse the message, or the SDK would alter it.
func (m Message) Check() error {
	switch {
	case m.Body == "":
		return errors.New("the body is empty")
	case m.Size() > sqsrules.MaxSize:
		return fmt.Errorf("it has %d bytes and SQS takes at most %d", m.Size(), sqsrules.MaxSize)
	case len(m.Attributes) > sqsrules.MaxAttributes:
		return fmt.Errorf("it has %d attributes and SQS takes at most %d", len(m.Attributes), sqsrules.MaxAttributes)
	case m.GroupID != "" && !sqsrules.IsGroupID(m.GroupID):
		return errors.New("the group id is not 1 to 128 letters, digits and punctuation marks")
	}
	if err := sqsrules.CheckText(m.Body); err != nil {
		return fmt.Errorf("the body %w", err)
	}
	for name, a := range m.Attributes {
		if err := a.check(name); err != nil {
			return fmt.Errorf("attribute %.40q %w", name, err)
		}
	}
	return nil
}

func (a Attribute) check(name string) error {
	if !sqsrules.IsAttributeName(name) {
		return errors.New("has a name that SQS does not allow")
	}
	switch kind, _, _ := strings.Cut(a.Type, "."); {
	case kind != "String" && kind != "Number" && kind != "Binary":
		return fmt.Errorf("has the type %.40q, which is not String, Number or Binary", a.Type)
	case (kind == "Binary") != (len(a.Binary) > 0), (kind == "Binary") != (a.Value == ""):
		return fmt.Errorf("needs one value, of its type %s", kind)
	case kind == "Number" && !sqsrules.IsNumber(a.Value):
		return errors.New("is not a number")
	}
	return sqsrules.CheckText(a.Value)
}
