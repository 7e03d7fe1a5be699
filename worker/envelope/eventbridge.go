package envelope

import (
	"bytes"

	"github.com/sqsward/sqsward/worker"
)

func isEventBridge(fields object) bool {
	return fields.hasText("version", "id", "detail-type", "source", "account", "time", "region") &&
		(bytes.HasPrefix(fields["detail"], []byte("{")) || fields.hasText("detail"))
}

func openEventBridge(m *worker.Message, fields object) {
	facts := map[string]string{}
	for _, name := range []string{"id", "source", "detail-type", "account", "region", "time"} {
		facts["eventbridge-"+name] = fields.text(name)
	}
	detail := fields["detail"]
	if fields.hasText("detail") { // as EventBridge Scheduler sends it
		detail = []byte(fields.text("detail"))
	}
	replace(m, detail, facts)
}
