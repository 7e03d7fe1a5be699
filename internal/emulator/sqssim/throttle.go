package sqssim

import (
	"strings"
	"time"

	"github.com/sqsward/sqsward/internal/emulator/wire"
)

// fifoCallsPerSecond is what a FIFO queue takes of each of its limited actions.
const fifoCallsPerSecond = 300

var limitedActions = map[string]bool{"SendMessage": true, "ReceiveMessage": true, "DeleteMessage": true, "ChangeMessageVisibility": true}

// throttle allows a second's calls at once, and then the steady rate. For each
// action it keeps the time by which the calls so far have been paid for.
func (q *queue) throttle(operation string) *wire.Error {
	action := strings.TrimSuffix(operation, "Batch")
	if !q.fifo || !limitedActions[action] || q.attributes["FifoThroughputLimit"] == "perMessageGroupId" {
		return nil
	}
	now := q.service.now
	paidAt := max(q.paidAt[action], now) + time.Second/fifoCallsPerSecond
	if paidAt > now+time.Second {
		return wire.Errorf("ThrottlingException", "Rate exceeded")
	}
	if q.paidAt == nil {
		q.paidAt = map[string]instant{}
	}
	q.paidAt[action] = paidAt
	return nil
}
