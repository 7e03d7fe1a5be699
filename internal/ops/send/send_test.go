package send

import (
	"strings"
	"testing"
	"testing/synctest"

	"github.com/sqsward/sqsward/internal/aws/queueinfo"
	"github.com/sqsward/sqsward/internal/emulator"
	"github.com/sqsward/sqsward/internal/emulator/emulatortest"
)

func TestLargeLinesArriveWhereABatchMayHave256KiB(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		env := emulatortest.Start(t, emulator.Options{})
		q := env.Queue("jobs", emulatortest.QueueOptions{})
		env.SetFaults(func(c emulator.Call) (fault emulator.Fault) {
			if len(c.Body) > 256<<10 {
				fault.Err = &emulator.Error{Status: 400, Code: "AWS.SimpleQueueService.BatchRequestTooLong", Type: "BatchRequestTooLong"}
			}
			return fault
		})
		info, err := queueinfo.Read(t.Context(), env.SQS, q.URL)
		if err != nil {
			t.Fatal(err)
		}
		template, err := NewTemplate(info, Options{})
		if err != nil {
			t.Fatal(err)
		}
		lines := func(yield func(Message, error) bool) {
			for i := range 10 {
				if !yield(Message{i + 1, strings.Repeat("x", 30_000)}, nil) {
					return
				}
			}
		}
		if result, err := template.Send(t.Context(), env.SQS, lines, func(int) {}); err != nil || result.Sent != 10 || q.Len() != 10 {
			t.Errorf("%d arrived: %+v, %v", q.Len(), result, err)
		}
	})
}
