package archive

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"strings"
	"time"

	"github.com/sqsward/sqsward/internal/dlq"
)

// ErrCSV means that the input is the export for spreadsheets.
var ErrCSV = errors.New("this is a CSV export, which does not keep messages exactly; import a JSON Lines export")

// errUnrecognised is for JSON that is whole, and is no message.
var errUnrecognised = errors.New("it is not recognised as a line of an export or as an SQS message")

// Damage is a part of the input that holds no message that could be sent.
type Damage struct {
	Line   int
	Reason string
	// Unrecognised means JSON of some other shape.
	Unrecognised bool
}

func (d *Damage) Error() string { return fmt.Sprintf("line %d: %s", d.Line, d.Reason) }

// Read yields the letters of an export or an archive, or the messages that an
// AWS SDK or tool wrote as JSON. It goes on after a *Damage;
// any other error is the last.
func Read(r io.Reader) iter.Seq2[dlq.Letter, error] {
	return func(yield func(dlq.Letter, error) bool) {
		more := true
		found := func(l dlq.Letter, err error) {
			_, damaged := errors.AsType[*Damage](err)
			more = more && yield(l, err) && (err == nil || damaged)
		}
		for doc, err := range documents(r) {
			if err != nil {
				found(dlq.Letter{}, err)
			} else {
				doc.read(found)
			}
			if !more {
				return
			}
		}
	}
}

// read goes on past a bad message in a list, which must not cost the others.
func (d document) read(found func(dlq.Letter, error)) {
	if strings.HasPrefix(d.text, strings.Join(csvHeader[:3], ",")) {
		found(dlq.Letter{}, ErrCSV)
		return
	}
	for decoder := json.NewDecoder(strings.NewReader(d.text)); ; {
		var value json.RawMessage
		err := decoder.Decode(&value)
		if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
			before := d.text[:min(max(syntax.Offset-1, 0), int64(len(d.text)))]
			found(dlq.Letter{}, &Damage{Line: d.line + strings.Count(before, "\n"), Reason: "it is not valid JSON: " + err.Error()})
		} else if errors.Is(err, io.ErrUnexpectedEOF) {
			found(dlq.Letter{}, &Damage{Line: d.line, Reason: "the JSON is cut short"})
		}
		if err != nil {
			return
		}
		decodeValue(value, func(l dlq.Letter, err error) {
			if err != nil {
				l, err = dlq.Letter{}, &Damage{d.line, err.Error(), errors.Is(err, errUnrecognised)}
			}
			found(l, err)
		})
	}
}

// decodeValue takes a message, a list of them, or an answer that holds such a list.
func decodeValue(value json.RawMessage, found func(dlq.Letter, error)) {
	var list []json.RawMessage
	if json.Unmarshal(value, &list) == nil { // null too, which --query Messages prints for none
		decodeList(list, found)
		return
	}
	var object map[string]json.RawMessage
	err := json.Unmarshal(value, &object)
	f := fieldsOf(object)
	var l dlq.Letter
	switch list := f.list(); {
	case f.get("version") != nil && f.get("body") != nil:
		l, err = decodeLine(value, f.get("version"))
	case object["Body"] != nil || f.isMessage():
		l, err = f.letter()
	case list != nil:
		decodeValue(list, found)
		return
	case err == nil && isEmptyAnswer(object):
		return
	default:
		err = errUnrecognised
	}
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		err = fmt.Errorf("%s cannot be a JSON %s", wrong.Field[strings.LastIndex(wrong.Field, ".")+1:], wrong.Value)
	} else if err == nil && hasHalfCharacter(value, l.Message) {
		err = errors.New(`it holds half of a \u surrogate pair, which is not valid Unicode`)
	}
	found(l, cmp.Or(err, l.Check()))
}

func decodeList(list []json.RawMessage, found func(dlq.Letter, error)) {
	for i, value := range list {
		if value[0] != '{' {
			found(dlq.Letter{}, fmt.Errorf("item %d of the list is not a message: %w", i+1, errUnrecognised))
			continue
		}
		decodeValue(value, func(l dlq.Letter, err error) {
			if err != nil {
				err = fmt.Errorf("message %d: %w", i+1, err)
			}
			found(l, err)
		})
	}
}

func decodeLine(value, version json.RawMessage) (dlq.Letter, error) {
	var number float64
	if err := json.Unmarshal(tidyCount(version), &number); err != nil || number < 1 {
		return dlq.Letter{}, errors.New("version is not a format number, such as 1")
	}
	if number > formatVersion {
		return dlq.Letter{}, fmt.Errorf("it has format %v and this sqsward reads up to %d; upgrade sqsward", number, formatVersion)
	}
	l := dlq.Letter{Cause: dlq.NoRecord}
	err := json.Unmarshal(value, &l)
	if err != nil {
		l = dlq.Letter{Cause: dlq.NoRecord}
		err = json.Unmarshal(tidy(value), &l)
	}
	if bad, ok := errors.AsType[*time.ParseError](err); ok {
		return l, fmt.Errorf("the time %.40q is not written like 2027-01-15T08:00:00Z", bad.Value)
	}
	if err == nil && l.Record != nil && len(l.Record.Attempts) == 0 {
		err = errors.New("its record has no attempts")
	}
	l.TakeOffRenewal()
	return l, err
}

// hasHalfCharacter notices the U+FFFD that encoding/json silently puts in the
// place of a lone surrogate.
func hasHalfCharacter(source []byte, m dlq.Message) bool {
	const replacement = "\ufffd"
	found := strings.Contains(m.Body, replacement)
	for _, a := range m.Attributes {
		found = found || strings.Contains(a.Value, replacement)
	}
	return found && !bytes.Contains(source, []byte(replacement)) && !bytes.Contains(bytes.ToLower(source), []byte(`\ufffd`))
}
