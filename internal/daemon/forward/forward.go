// Package forward hands messages to an HTTP endpoint or to a command, and
// turns what comes back into failures that the worker can class.
package forward

import (
	"context"
	"fmt"

	"github.com/sqsward/sqsward/internal/failure"
	"github.com/sqsward/sqsward/worker"
)

// Forwarder is a handler that lives outside this process.
type Forwarder interface {
	// Handle is a [worker.Handler].
	Handle(ctx context.Context, m *worker.Message) error
	// Call is Handle with more input, and returns the handler's output. To send
	// another body or idempotency key, pass a changed copy of the message.
	Call(ctx context.Context, m *worker.Message, extra Extra) ([]byte, error)
	// Reachable reports whether a call could begin, without making one.
	Reachable(ctx context.Context) error
	// Close frees what is kept between calls.
	Close()
}

// Extra is what a call carries beyond its message.
type Extra struct {
	// Facts become headers or variables: "Step" is X-Sqsward-Step or
	// SQS_MESSAGE_STEP. They must be short and on one line.
	Facts map[string]string
	// MaxOutput is how many bytes of the answer or of stdout may be returned;
	// more is a permanent failure. Zero means that output is not wanted.
	MaxOutput int
}

func outputTooLarge(from string, limit int) error {
	return &failure.Note{
		Err:   fmt.Errorf("%s succeeded, but its output is over the limit of %d bytes; return a reference to the data instead", from, limit),
		Class: string(worker.ClassPermanent),
		Cause: "output-too-large",
	}
}
