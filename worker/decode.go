package worker

import (
	"encoding/base64"
	"sync"

	"github.com/sqsward/sqsward/worker/internal/jsonscan"
)

var scanners = sync.Pool{New: func() any { return new(jsonscan.Scanner) }}

// decode reads the answer to a poll with one allocation for each body, where the
// SDK's way takes three. Whatever is unusual or wrong, it leaves to the SDK.
func (q *queue) decode(answer []byte) (messages []received, ok bool) {
	s := scanners.Get().(*jsonscan.Scanner)
	defer scanners.Put(s)
	defer s.Reset(nil)
	s.Reset(answer)
	s.Object(func(name []byte) {
		if string(name) != "Messages" || messages != nil {
			s.GiveUp()
		}
		messages = make([]received, 0, maxBatch)
		s.Array(func() { messages = append(messages, q.decodeMessage(s)) })
	})
	return messages, s.Done()
}

func (q *queue) decodeMessage(s *jsonscan.Scanner) received {
	m := received{Message: Message{Queue: q.name, Body: []byte{}, ReceiveCount: 1}}
	var checksum *string
	var hadSystem, hadOwn bool
	once := func(had *bool) {
		if *had {
			s.GiveUp()
		}
		*had = true
	}
	s.Object(func(name []byte) {
		switch string(name) {
		case "MessageId":
			m.ID = string(s.Text())
		case "ReceiptHandle":
			m.handle = string(s.Text())
		case "Body":
			m.Body = append([]byte{}, s.Text()...)
		case "MD5OfBody":
			checksum = new(string(s.Text()))
		case "Attributes":
			once(&hadSystem)
			s.Map(func(name []byte) {
				key := string(name) // before the value can overwrite it
				m.setSystemAttribute(key, string(s.Text()))
			})
		case "MessageAttributes":
			once(&hadOwn)
			m.Attributes = decodeAttributes(s)
		default:
			s.Text()
		}
	})
	if q.verify && !matchesChecksum(m.Body, checksum) {
		s.GiveUp()
	}
	return m
}

func decodeAttributes(s *jsonscan.Scanner) (attributes map[string]Attribute) {
	s.Map(func(name []byte) {
		key, a := string(name), Attribute{}
		s.Object(func(field []byte) {
			switch string(field) {
			case "DataType":
				a.Type = string(s.Text())
			case "StringValue":
				a.Value = string(s.Text())
			case "BinaryValue":
				var err error
				if a.Binary, err = base64.StdEncoding.AppendDecode([]byte{}, s.Text()); err != nil {
					s.GiveUp()
				}
			case "StringListValues", "BinaryListValues": // reserved, and always empty
				s.Array(s.GiveUp)
			default:
				s.Text()
			}
		})
		if attributes == nil {
			attributes = map[string]Attribute{}
		}
		attributes[key] = a
	})
	return attributes
}
