package archive

import (
	"encoding/json"
	"math"
	"strconv"
	"strings"
	"time"
)

// timeLayouts follow a "T" put between date and time. A time with no offset is
// UTC, as in every export. Dates such as 01/02/2027 are ambiguous, and left out.
var timeLayouts = []string{
	time.RFC3339, "2006-01-02T15:04:05Z0700", "2006-01-02T15:04:05Z07", "2006-01-02T15:04:05",
	"2006-01-02T15:04Z07:00", "2006-01-02T15:04", time.DateOnly,
}

// tidy respells the times and counts of a line that has been through another
// program, or somebody's hands. It touches nothing that is sent, and leaves what
// it does not understand for the decoder to report.
func tidy(object json.RawMessage) json.RawMessage {
	var fields map[string]json.RawMessage
	if json.Unmarshal(object, &fields) != nil {
		return object
	}
	for name, value := range fields {
		switch strings.ToLower(name) {
		case "sent_at", "first_received_at", "expires_at", "time":
			fields[name] = tidyTime(value)
		case "version", "receive_count", "omitted", "after", "through":
			fields[name] = tidyCount(value)
		case "record", "verdict":
			fields[name] = tidy(value)
		case "attempts":
			var attempts []json.RawMessage
			if json.Unmarshal(value, &attempts) == nil {
				for i, attempt := range attempts {
					attempts[i] = tidy(attempt)
				}
				fields[name] = encode(attempts, value)
			}
		}
	}
	return encode(fields, object)
}

func tidyTime(value json.RawMessage) json.RawMessage {
	text := strings.ToUpper(scalar(value))
	if text == "" {
		return json.RawMessage("null")
	}
	text = strings.ReplaceAll(strings.Replace(strings.TrimSuffix(text, " UTC"), " ", "T", 1), " ", "")
	for _, layout := range timeLayouts {
		if t, err := time.Parse(layout, strings.ReplaceAll(text, "/", "-")); err == nil {
			return encode(t.UTC(), value)
		}
	}
	// From 2001 to 2286 an epoch has 10 digits in seconds, and 13 in milliseconds.
	switch epoch, err := strconv.ParseInt(text, 10, 64); {
	case err == nil && len(text) == 10:
		return encode(time.Unix(epoch, 0).UTC(), value)
	case err == nil && len(text) == 13:
		return encode(time.UnixMilli(epoch).UTC(), value)
	}
	return encode(scalar(value), value)
}

func tidyCount(value json.RawMessage) json.RawMessage {
	if n, err := strconv.ParseFloat(scalar(value), 64); err == nil && n == math.Trunc(n) {
		return encode(n, value)
	}
	return value
}

// scalar is a value without its quotes and padding; empty for null.
func scalar(value json.RawMessage) string {
	var text string
	if json.Unmarshal(value, &text) != nil {
		text = string(value)
	}
	return strings.TrimSpace(text)
}

func encode(value any, otherwise json.RawMessage) json.RawMessage {
	if text, err := json.Marshal(value); err == nil {
		return text
	}
	return otherwise
}
