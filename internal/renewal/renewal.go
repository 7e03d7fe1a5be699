// Package renewal is the attribute that a worker puts on the copy of a message
// which it sends to the same queue, so that waiting costs it no receive.
package renewal

import (
	"encoding/json"
	"time"
)

// Attribute is the name of the message attribute, a String.
const Attribute = "sqsward.renewal"

const (
	formatVersion = 1
	// sendMargin is how far apart a copy's SentTimestamp and its At can be.
	sendMargin = 15 * time.Second
	maxID      = 100
	// longestDelay is the longest that a handler can ask a message to wait.
	longestDelay = 12 * time.Hour
)

// MaxSize is the most that the attribute adds to the size of a message.
const MaxSize = 450

// Past is what a copy carries of the message that it stands for. Any sender can
// forge it, so its FirstID leads only to what was stored for the same body and attributes.
type Past struct {
	Version       int       `json:"v"`
	FirstID       string    `json:"id"`
	FirstSent     time.Time `json:"sent"`
	FirstReceived time.Time `json:"received,omitzero"`
	// At is when the copy was sent, by SQS's clock, as are the other times.
	At time.Time `json:"at"`

	Renewals int `json:"renewals"`
	Failures int `json:"failures,omitempty"`
	// WaitingSince is when it first failed, or first waited for an outage.
	WaitingSince time.Time `json:"since,omitzero"`
	// Doubted is how long it has failed while others succeeded, and Quiet how long with no other news.
	Doubted time.Duration `json:"doubted_ns,omitempty"`
	Quiet   time.Duration `json:"quiet_ns,omitempty"`
	// NotBefore is set if its handler has asked for a wait that has not passed.
	NotBefore time.Time `json:"not_before,omitzero"`
}

// Encode gives the attribute's value.
func (p Past) Encode() string {
	p.Version = formatVersion
	p.FirstSent, p.At, p.WaitingSince = stamp(p.FirstSent), stamp(p.At), stamp(p.WaitingSince)
	p.FirstReceived, p.NotBefore = stamp(p.FirstReceived), stamp(p.NotBefore)
	text, _ := json.Marshal(p) // only a year past 9999 can fail, and Decode ignores the empty value
	return string(text)
}

func stamp(t time.Time) time.Time { return t.UTC().Truncate(time.Millisecond) }

// Decode reads the attribute of a message that SQS took at sent. It reports false
// if there is no past to go on: the value is not ours, or the message has been
// sent again since, as by a redrive, which starts the clock afresh.
func Decode(value string, sent time.Time) (Past, bool) {
	var p Past
	if json.Unmarshal([]byte(value), &p) != nil || p.Version != formatVersion || !plausibleID(p.FirstID) ||
		p.FirstSent.IsZero() || sent.Sub(p.At).Abs() > sendMargin {
		return Past{}, false
	}
	// A past can hold its message back, or bring it nearer to the dead-letter queue, and nothing else.
	p.Renewals, p.Failures = min(max(p.Renewals, 1), 1e6), min(max(p.Failures, 0), 1e6)
	p.Doubted, p.Quiet = min(max(p.Doubted, 0), 1000*time.Hour), min(max(p.Quiet, 0), 1000*time.Hour)
	for _, t := range []*time.Time{&p.FirstSent, &p.FirstReceived, &p.WaitingSince} {
		if t.After(sent) {
			*t = sent
		}
	}
	if latest := sent.Add(longestDelay); p.NotBefore.After(latest) {
		p.NotBefore = latest
	}
	return p, true
}

// plausibleID keeps a forged id from carrying anything but an id into logs and headers.
func plausibleID(id string) bool {
	for _, c := range id {
		if c != '-' && c != '_' && (c < '0' || c > '9') && (c < 'a' || c > 'z') && (c < 'A' || c > 'Z') {
			return false
		}
	}
	return id != "" && len(id) <= maxID
}
