package forward

import (
	"maps"
	"net/http"
	"strconv"
	"time"

	"golang.org/x/net/http/httpguts"

	"github.com/sqsward/sqsward/worker"
)

// idempotencyHeader is in lower case to hide it from net/http, which sends a POST
// that has it again, unasked, when a connection dies before the answer. The work
// may have been done by then, and only the queue may retry.
const idempotencyHeader = "idempotency-key"

// asHeaders keeps a request's head under the 8 KiB at which common servers refuse it.
var asHeaders = carrier{
	budget: 5 << 10,
	rename: func(name string) string { return "X-Aws-Sqsd-Attr-" + name },
	admits: httpguts.ValidHeaderFieldValue,
}

// headersFor describes a message. It runs for every one, so the values share
// one array and the names are written in canonical form.
func headersFor(m *worker.Message, facts map[string]string, fixed http.Header) http.Header {
	const usual = 9
	count := usual + len(m.Attributes) + len(facts)
	header, values := make(http.Header, count+len(fixed)), make([]string, 0, count)
	set := func(name, value string) {
		if value != "" && httpguts.ValidHeaderFieldValue(value) {
			values = append(values, value)
			header[name] = values[len(values)-1 : len(values) : len(values)]
		}
	}
	sentAt := timestamp(m.SentAt)
	set("X-Aws-Sqsd-Msgid", m.ID)
	set("X-Aws-Sqsd-Queue", m.Queue)
	set("X-Aws-Sqsd-Receive-Count", strconv.Itoa(m.ReceiveCount))
	set("X-Aws-Sqsd-First-Received-At", timestamp(m.FirstReceivedAt))
	set("X-Aws-Sqsd-Sent-At", sentAt)
	set("X-Aws-Sqsd-Sender-Id", m.SenderID)
	set("X-Sqsward-Max-Receives", limit(m.MaxReceives))
	set("X-Sqsward-Sent-At", sentAt)
	set("X-Sqsward-Group-Id", m.GroupID)
	set(idempotencyHeader, portableKey(m.IdempotencyKey))
	set("Traceparent", traceValue(m.Attributes["traceparent"].Value))
	set("Tracestate", traceValue(m.Attributes["tracestate"].Value))
	set("X-Amzn-Trace-Id", traceValue(m.TraceHeader))
	set("X-Sqsward-Omitted-Attrs", asHeaders.carry(m.Attributes, set))
	for name, value := range facts {
		set("X-Sqsward-"+name, value)
	}
	maps.Copy(header, fixed)
	return header
}

func timestamp(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.UTC().Format(time.RFC3339)
}

func limit(n int) string {
	if n == 0 {
		return ""
	}
	return strconv.Itoa(n)
}
