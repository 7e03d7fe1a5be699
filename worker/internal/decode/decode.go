// Package decode reads the answer to a poll with one allocation for each body,
// where the SDK takes three. Whatever is unusual or wrong, it leaves to the SDK.
// The worker's tests hold the two to the same results.
package decode

import (
	"encoding/base64"
	"sync"
)

// Message is one message of an answer. It shares no memory with the answer.
type Message struct {
	ID, Handle string
	Body       []byte
	Checksum   *string // nil if the answer states none
	System     []SystemAttribute
	Attributes []Attribute
}

// SystemAttribute is an attribute that SQS sets.
type SystemAttribute struct{ Name, Value string }

// Attribute is an attribute that the sender set.
type Attribute struct {
	Name, Type, Value string
	Binary            []byte
}

const (
	maxMessages = 10
	usualSystem = 4
)

var scanners = sync.Pool{New: func() any { return new(scanner) }}

// Messages reads the answer to ReceiveMessage. If ok is false, the SDK must read it.
func Messages(answer []byte) (messages []Message, ok bool) {
	s := scanners.Get().(*scanner)
	defer scanners.Put(s)
	defer s.release()
	s.start(answer)
	s.object(func(name []byte) {
		if string(name) != "Messages" || messages != nil {
			s.giveUp()
		}
		messages = make([]Message, 0, maxMessages)
		s.array(func() { messages = append(messages, readMessage(s)) })
	})
	return messages, s.done()
}

func readMessage(s *scanner) Message {
	m := Message{Body: []byte{}}
	var hadSystem, hadOwn bool
	once := func(had *bool) {
		if *had {
			s.giveUp()
		}
		*had = true
	}
	s.object(func(name []byte) {
		switch string(name) {
		case "MessageId":
			m.ID = string(s.text())
		case "ReceiptHandle":
			m.Handle = string(s.text())
		case "Body":
			m.Body = append([]byte{}, s.text()...)
		case "MD5OfBody":
			m.Checksum = new(string(s.text()))
		case "Attributes":
			once(&hadSystem)
			m.System = make([]SystemAttribute, 0, usualSystem)
			s.entries(func(name []byte) {
				key := string(name) // before the value can overwrite it
				m.System = append(m.System, SystemAttribute{key, string(s.text())})
			})
		case "MessageAttributes":
			once(&hadOwn)
			s.entries(func(name []byte) { m.Attributes = append(m.Attributes, readAttribute(s, string(name))) })
		default:
			s.text()
		}
	})
	return m
}

func readAttribute(s *scanner, name string) Attribute {
	a := Attribute{Name: name}
	s.object(func(field []byte) {
		switch string(field) {
		case "DataType":
			a.Type = string(s.text())
		case "StringValue":
			a.Value = string(s.text())
		case "BinaryValue":
			var err error
			a.Binary, err = base64.StdEncoding.AppendDecode([]byte{}, s.text())
			if err != nil {
				s.giveUp()
			}
		case "StringListValues", "BinaryListValues": // reserved, and always empty
			s.array(s.giveUp)
		default:
			s.text()
		}
	})
	return a
}
