package worker_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs"

	"github.com/sqsward/sqsward/internal/emulator"
	"github.com/sqsward/sqsward/worker"
)

const (
	receiveCall = "ReceiveMessage"
	deleteCall  = "DeleteMessageBatch"
	changeCall  = "ChangeMessageVisibilityBatch"
)

func TestLongHandlerIsNeverSeenByAnotherWorker(t *testing.T) {
	withRig(t, queueShape{visibility: 3 * time.Second}, func(t *testing.T, r *rig) {
		r.Send("m")
		r.start(worker.Config{Handler: takes(10 * time.Second)})
		r.start(worker.Config{Handler: takes(10 * time.Second)})
		time.Sleep(9 * time.Second)
		want(t, "receives", r.Messages()[0].ReceiveCount, 1)
		r.awaitEmpty(2 * time.Second)
		want(t, "runs", r.totalRuns(), 1)
	})
}

func TestHeartbeatsFollowTheQueueAndKeepPace(t *testing.T) {
	withRig(t, queueShape{visibility: 300 * time.Second}, func(t *testing.T, r *rig) {
		r.SendN(500)
		r.start(worker.Config{Concurrency: 500, Handler: takes(200 * time.Second)})
		r.awaitEmpty(205 * time.Second)
		wantAtMost(t, "heartbeat calls", r.env.Calls()[changeCall], 51)

		r.set("VisibilityTimeout", "5")
		time.Sleep(80 * time.Second)
		r.sendMany(500, "later")
		time.Sleep(30 * time.Second)
		for _, m := range r.Messages() {
			want(t, "receives", m.ReceiveCount, 1)
			wantAtMost(t, "hidden for", time.Until(m.VisibleAt), 5*time.Second)
		}
		want(t, "runs", r.totalRuns(), 1000)
	})
}

func TestHeartbeatNeverOverwritesTheBackoff(t *testing.T) {
	for end := 700 * time.Millisecond; end < 1200*time.Millisecond; end += 50 * time.Millisecond {
		withRig(t, queueShape{visibility: 2 * time.Second}, func(t *testing.T, r *rig) {
			slowed := false
			r.env.SetFaults(func(call emulator.Call) (fault emulator.Fault) {
				if call.Operation == changeCall && !slowed {
					slowed, fault.Delay = true, 300*time.Millisecond
				}
				return fault
			})
			r.Send("m")
			r.start(worker.Config{Retry: worker.Backoff{Base: time.Minute}, Handler: func(context.Context, *worker.Message) error {
				time.Sleep(end)
				return errBusy
			}})
			time.Sleep(time.Minute)
			want(t, fmt.Sprint("runs of a handler that takes ", end), r.totalRuns(), 1)
			want(t, "warnings", r.logged("WARN"), 1)
		})
	}
}

func TestDuplicateDeliveryIsRunOnce(t *testing.T) {
	withRig(t, queueShape{maxReceives: 100}, func(t *testing.T, r *rig) {
		r.failCalls(emulator.Fault{Duplicate: true}, receiveCall)
		r.SendN(3)
		r.start(worker.Config{Handler: takes(time.Second)})
		time.Sleep(500 * time.Millisecond)
		r.Send("late")
		r.env.SetFaults(nil)
		r.awaitEmpty(2 * time.Second)
		wantAtLeast(t, "receives", r.env.Calls()[receiveCall], 3)
		want(t, "runs", r.totalRuns(), 4)
	})
}

func TestOnlyTheFailedEntriesOfADeleteAreRepeated(t *testing.T) {
	withRig(t, queueShape{}, func(t *testing.T, r *rig) {
		var sizes []int
		r.env.SetFaults(func(call emulator.Call) (fault emulator.Fault) {
			if call.Operation == deleteCall {
				if sizes = append(sizes, call.Entries); len(sizes) == 1 {
					fault.FailEntries = []int{2, 7}
				}
			}
			return fault
		})
		r.SendN(10)
		r.start(worker.Config{Handler: takes(time.Second)})
		r.awaitEmpty(2 * time.Second)
		r.env.SetFaults(nil)
		want(t, "batches", fmt.Sprint(sizes), "[10 2]")
	})
}

func TestLastingDeleteFailureIsReportedAndTheWorkNotRepeated(t *testing.T) {
	withRig(t, queueShape{visibility: 2 * time.Minute}, func(t *testing.T, r *rig) {
		r.failCalls(emulator.Fault{FailEntries: []int{0}}, deleteCall)
		r.Send("m")
		r.start(worker.Config{})
		r.await(5*time.Minute, "failure reported", func() bool { return len(r.eventsOf(worker.EventDeleteFailed)) > 0 })
		want(t, "log lines", r.logged("could not be deleted"), 1)
		r.env.SetFaults(nil)
		r.awaitEmpty(3 * time.Minute)
		want(t, "runs", r.totalRuns(), 1)
		want(t, "dead letters", r.DLQ.Len(), 0)
	})
}

func TestLostLeaseCancelsTheHandlerBeforeAnotherWorkerStarts(t *testing.T) {
	for _, fault := range []emulator.Fault{{Hang: true}, {Err: emulator.ErrInternal}} {
		withRig(t, queueShape{visibility: 10 * time.Second}, func(t *testing.T, r *rig) {
			r.failCalls(fault, changeCall)
			r.Send("m")
			ended := make(chan string, 10)
			r.start(worker.Config{Handler: func(ctx context.Context, m *worker.Message) error {
				if m.ReceiveCount > 1 {
					return nil
				}
				<-ctx.Done()
				ended <- fmt.Sprint(r.Messages()[0].Hidden, " ", context.Cause(ctx))
				return ctx.Err()
			}})
			want(t, "still hidden, and cause", <-ended, "true the message's visibility timeout could not be extended, so another worker may have received it")
			r.awaitEmpty(5 * time.Second)
			want(t, "losses", len(r.eventsOf(worker.EventLeaseLost)), 1)
		})
	}
}

func TestFaultsInOneCallOfTwentyCauseNoDuplicate(t *testing.T) {
	withRig(t, queueShape{visibility: 5 * time.Second}, func(t *testing.T, r *rig) {
		dice := rand.New(rand.NewPCG(1, 2))
		r.env.SetFaults(func(call emulator.Call) (fault emulator.Fault) {
			if dice.IntN(20) == 0 {
				fault.Err = []*emulator.Error{emulator.ErrInternal, emulator.ErrThrottled}[dice.IntN(2)]
			}
			for i := range call.Entries {
				if dice.IntN(20) == 0 {
					fault.FailEntries = append(fault.FailEntries, i)
				}
			}
			return fault
		})
		r.SendN(2000)
		config := worker.Config{Concurrency: 50, Handler: func(ctx context.Context, _ *worker.Message) error { return toil(ctx, rand.N(8*time.Second)) }}
		workers := []*process{r.start(config), r.start(config)}
		r.awaitEmpty(3 * time.Minute)
		want(t, "runs", r.totalRuns(), 2000)
		for _, p := range workers {
			want(t, "not ready", p.Status().WhyNotReady, "")
		}
	})
}

func TestHungPollsAreGivenUpAndShowInHealth(t *testing.T) {
	withRig(t, queueShape{}, func(t *testing.T, r *rig) {
		r.failCalls(emulator.Fault{Hang: true}, receiveCall)
		r.Send("m")
		p := r.start(worker.Config{})
		time.Sleep(17 * time.Second)
		want(t, "polls", r.env.Calls()[receiveCall], 2)
		want(t, "stalled early", p.Status().WhyStalled, "")
		time.Sleep(4 * time.Minute)
		want(t, "stalled", strings.HasPrefix(p.Status().WhyStalled, "receiving from SQS fails"), true)
		wantAtMost(t, "warnings", r.logged("WARN"), 5)
		r.env.SetFaults(nil)
		r.awaitEmpty(40 * time.Second)
		want(t, "stalled afterwards", p.Status().WhyStalled, "")
	})
}

func TestRefusedCredentialsAreFetchedAgain(t *testing.T) {
	withRig(t, queueShape{}, func(t *testing.T, r *rig) {
		var issued atomic.Value
		issued.Store("old")
		config := r.env.AWSConfig()
		config.Credentials = aws.NewCredentialsCache(aws.CredentialsProviderFunc(func(context.Context) (aws.Credentials, error) {
			return aws.Credentials{AccessKeyID: issued.Load().(string), SecretAccessKey: "test"}, nil
		}))
		p := r.startOn(sqs.NewFromConfig(config), worker.Config{})
		time.Sleep(time.Minute)
		r.env.SetFaults(func(call emulator.Call) (fault emulator.Fault) {
			if call.AccessKeyID == "old" {
				fault.Err = emulator.ErrExpiredToken
			}
			return fault
		})
		time.Sleep(5 * time.Minute)
		want(t, "stalled by the refusal", strings.Contains(p.Status().WhyStalled, "ExpiredToken"), true)
		issued.Store("new")
		r.Send("m")
		r.awaitEmpty(30 * time.Second)
	})
}

func TestHandlerThatIgnoresItsContextIsReported(t *testing.T) {
	withRig(t, queueShape{}, func(t *testing.T, r *rig) {
		r.Send("m")
		p := r.start(worker.Config{Concurrency: 1, Timeout: time.Second, Handler: func(context.Context, *worker.Message) error {
			time.Sleep(time.Minute)
			return nil
		}})
		time.Sleep(15 * time.Second)
		want(t, "reports", r.logged("ignoring its context"), 1)
		want(t, "stalled", p.Status().WhyStalled, "every handler is ignoring its context")
		r.awaitEmpty(time.Minute)
		want(t, "runs", r.totalRuns(), 1)
	})
}

func TestDeniedDeletesPauseIntakeAndShowInHealth(t *testing.T) {
	withRig(t, queueShape{}, func(t *testing.T, r *rig) {
		r.failCalls(emulator.Fault{Err: emulator.ErrAccessDenied}, deleteCall)
		r.SendN(1000)
		p := r.start(worker.Config{Handler: takes(time.Second)})
		time.Sleep(55 * time.Second)
		wantAtMost(t, "runs", r.totalRuns(), 100)
		time.Sleep(2 * time.Minute)
		want(t, "stalled", strings.HasPrefix(p.Status().WhyStalled, "deleting from SQS fails"), true)
		r.env.SetFaults(nil)
		r.awaitEmpty(3 * time.Minute)
		want(t, "runs in the end", r.totalRuns(), 1000)
		want(t, "dead letters", r.DLQ.Len(), 0)
	})
}

func TestHealthRecoversWhenNoCallIsLeftToSucceed(t *testing.T) {
	t.Run("deletes", func(t *testing.T) {
		withRig(t, queueShape{visibility: 5 * time.Minute, maxReceives: 1}, func(_ *testing.T, r *rig) {
			r.failCalls(emulator.Fault{Err: emulator.ErrAccessDenied}, deleteCall)
			r.Send("m")
			p := r.start(worker.Config{})
			r.await(3*time.Minute, "stalled", func() bool { return p.Status().WhyStalled != "" })
			r.awaitEmpty(3 * time.Minute)
			r.await(3*time.Minute, "ready", func() bool { return p.Status().WhyNotReady == "" })
		})
	})
	t.Run("polls", func(t *testing.T) {
		withRig(t, queueShape{}, func(_ *testing.T, r *rig) {
			var out atomic.Bool
			r.Send("m")
			p := r.start(worker.Config{
				Handler: func(ctx context.Context, _ *worker.Message) error {
					_ = toil(ctx, 4*time.Minute)
					out.Store(true)
					return worker.Unavailable(errBusy)
				},
				Breaker: worker.Breaker{Health: func(context.Context) error {
					if out.Load() {
						return errBusy
					}
					return nil
				}},
			})
			time.Sleep(time.Second)
			r.failCalls(emulator.Fault{Err: emulator.ErrAccessDenied}, receiveCall)
			r.await(3*time.Minute, "stalled", func() bool { return p.Status().WhyStalled != "" })
			r.await(2*time.Minute, "breaker open", out.Load)
			r.env.SetFaults(nil)
			r.await(3*time.Minute, "not stalled", func() bool { return p.Status().WhyStalled == "" })
		})
	})
}
