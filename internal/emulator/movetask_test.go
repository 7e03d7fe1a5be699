package emulator_test

import (
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/sqs"

	"github.com/sqsward/sqsward/internal/emulator"
)

const moment = time.Millisecond

func TestMoveTaskKeepsToItsRate(t *testing.T) {
	for _, rate := range []int{1, 7, 15, 50, 500} {
		simulate(t, emulator.Options{}, func(t *testing.T, w world) {
			q := w.Queue("q", queueOptions{MaxReceives: 1})
			q.DeadLetterN(3 * rate)
			must(w.startMove(q.DLQ, int32(rate)))
			time.Sleep(2*time.Second + moment)
			equal(t, "moved in two seconds", q.Len(), 2*rate)
			time.Sleep(time.Second)
			equal(t, "status", *w.task(q.DLQ).Status, "COMPLETED")
			equal(t, "oldest first", q.Bodies()[:3], []string{"0", "1", "2"})
		})
	}
}

func TestCancelledTaskGoesOnMovingForAWhile(t *testing.T) {
	simulate(t, emulator.Options{CancelLag: 6 * time.Second}, func(t *testing.T, w world) {
		q := w.Queue("q", queueOptions{MaxReceives: 1})
		q.DeadLetterN(10)
		handle := must(w.startMove(q.DLQ, 1)).TaskHandle
		time.Sleep(2*time.Second + moment)
		out := must(w.SQS.CancelMessageMoveTask(t.Context(), &sqs.CancelMessageMoveTaskInput{TaskHandle: handle}))
		equal(t, "moved at the cancel", out.ApproximateNumberOfMessagesMoved, 2)
		equal(t, "status", *w.task(q.DLQ).Status, "CANCELLING")
		equal(t, "handle", w.task(q.DLQ).TaskHandle, nil)
		wantError(t, errOf(w.startMove(q.DLQ, 1)), "InvalidParameterValue", "already a task running")
		time.Sleep(time.Minute)
		equal(t, "status", *w.task(q.DLQ).Status, "CANCELLED")
		equal(t, "moved in the end", q.Len(), 8)
	})
}

func TestSentMessageNeedsANamedDestination(t *testing.T) {
	simulate(t, emulator.Options{}, func(t *testing.T, w world) {
		q := w.Queue("q", queueOptions{MaxReceives: 1})
		q.DLQ.Send("a")
		must(w.startMove(q.DLQ, 10))
		time.Sleep(time.Second)
		equal(t, "reason", *w.task(q.DLQ).FailureReason, "CouldNotDetermineMessageSource")
		must(w.SQS.StartMessageMoveTask(t.Context(), &sqs.StartMessageMoveTaskInput{SourceArn: &q.DLQ.ARN, DestinationArn: &q.ARN}))
		time.Sleep(time.Second)
		equal(t, "bodies", q.Bodies(), []string{"a"})
	})
}

func TestWhichArrivalsAMoveTaskTakes(t *testing.T) {
	for want, opts := range map[int]emulator.Options{
		6:  {CountLag: time.Minute},
		16: {CountLag: time.Minute, MoveLateArrivals: true},
	} {
		simulate(t, opts, func(t *testing.T, w world) {
			q := w.Queue("q", queueOptions{MaxReceives: 1})
			q.DeadLetterN(4)
			time.Sleep(time.Minute)
			q.DeadLetterN(2)
			must(w.startMove(q.DLQ, 1))
			q.DeadLetterN(10)
			time.Sleep(30 * time.Second)
			task := w.task(q.DLQ)
			equal(t, "status", *task.Status, "COMPLETED")
			equal(t, "moved", q.Len(), want)
			equal(t, "stale counts", []int64{task.ApproximateNumberOfMessagesMoved, *task.ApproximateNumberOfMessagesToMove}, []int64{0, 4})
		})
	}
}

func TestHeldMessageKeepsAFIFOTaskRunning(t *testing.T) {
	simulate(t, emulator.Options{}, func(t *testing.T, w world) {
		q := w.Queue("q.fifo", queueOptions{MaxReceives: 1})
		q.DeadLetterN(4, "even", "odd")
		w.receive(q.DLQ)
		must(w.startMove(q.DLQ, 10))
		time.Sleep(20 * time.Second)
		equal(t, "status", *w.task(q.DLQ).Status, "RUNNING")
		time.Sleep(20 * time.Second)
		equal(t, "order", q.Bodies(), []string{"1", "3", "0", "2"})
	})
}

func TestDuplicateAtTheDestinationIsSilentlyDropped(t *testing.T) {
	simulate(t, emulator.Options{}, func(t *testing.T, w world) {
		q := w.Queue("q.fifo", queueOptions{MaxReceives: 1})
		q.SendMessages(emulator.Message{Body: "copy", DeduplicationID: q.DeadLetterN(1)[0]})
		must(w.startMove(q.DLQ, 10))
		time.Sleep(time.Second)
		equal(t, "status", *w.task(q.DLQ).Status, "COMPLETED")
		equal(t, "in both queues", append(q.Bodies(), q.DLQ.Bodies()...), []string{"copy"})
	})
}

func TestMoveTaskCanBeFailed(t *testing.T) {
	simulate(t, emulator.Options{}, func(t *testing.T, w world) {
		q := w.Queue("q", queueOptions{MaxReceives: 1})
		q.DeadLetterN(5)
		must(w.startMove(q.DLQ, 1))
		equal(t, "had a task", w.FailMoveTask(q.DLQ.Name, "AccessDenied"), true)
		time.Sleep(time.Minute)
		equal(t, "reason", *w.task(q.DLQ).FailureReason, "AccessDenied")
		equal(t, "left", q.DLQ.Len(), 5)
	})
}
