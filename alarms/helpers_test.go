package alarms

import (
	"context"
	"encoding/json"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/cloudwatch"
	"github.com/aws/aws-sdk-go-v2/service/sns"
	"github.com/aws/aws-sdk-go-v2/service/sqs"

	"github.com/sqsward/sqsward/internal/emulator"
	"github.com/sqsward/sqsward/internal/emulator/emulatortest"
	"github.com/sqsward/sqsward/internal/setup/plan"
)

// world is an account with the queues jobs and jobs-dlq.
type world struct {
	*emulatortest.Env
	*Client
	t     *testing.T
	jobs  *emulatortest.Queue
	cfg   Config
	heard int
}

func inWorld(t *testing.T, test func(*testing.T, *world)) {
	synctest.Test(t, func(t *testing.T) {
		env := emulatortest.Start(t, emulator.Options{})
		test(t, &world{
			Env: env, Client: New(env.AWSConfig()), t: t,
			jobs: env.Queue("jobs", emulatortest.QueueOptions{MaxReceives: 1}),
			cfg:  Config{Queue: "jobs", DLQ: "jobs-dlq"},
		})
	})
}

func (w *world) must(_ any, err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatal(err)
	}
}

// changed runs Apply or Delete, and lists what it changed as "action name".
func (w *world) changed(run func(context.Context, Config) ([]Change, error), cfg Config) (changed []string) {
	w.t.Helper()
	changes, err := run(w.t.Context(), cfg)
	w.must(nil, err)
	for _, change := range changes {
		if change.Action != plan.Keep {
			changed = append(changed, change.Action+" "+change.Name)
		}
	}
	return changed
}

func (w *world) wantChanges(run func(context.Context, Config) ([]Change, error), cfg Config, want ...string) {
	w.t.Helper()
	if got := w.changed(run, cfg); !slices.Equal(got, want) {
		w.t.Errorf("changed %q, want %q", got, want)
	}
}

func (w *world) status() []Alarm {
	w.t.Helper()
	states, err := w.Status(w.t.Context(), w.cfg)
	w.must(nil, err)
	return states
}

// after lets time pass, and checks which alarms then fire and which notified meanwhile.
func (w *world) after(d time.Duration, wantFiring []Kind, wantNotified ...Kind) {
	w.t.Helper()
	time.Sleep(d)
	var firing, notified []Kind
	for _, alarm := range w.status() {
		if alarm.Firing() {
			firing = append(firing, alarm.Kind)
		} else if alarm.State != "OK" {
			w.t.Errorf("%s is %s", alarm.Name, alarm.State)
		}
	}
	for _, publication := range w.Published()[w.heard:] {
		var notice struct{ AlarmName string }
		w.must(nil, json.Unmarshal([]byte(publication.Message), &notice))
		notified = append(notified, kinds[slices.IndexFunc(kinds, func(k Kind) bool { return w.cfg.alarmName(k) == notice.AlarmName })])
		w.heard++
	}
	if !slices.Equal(firing, wantFiring) || !slices.Equal(notified, wantNotified) {
		w.t.Errorf("firing %v and notified %v, want %v and %v", firing, notified, wantFiring, wantNotified)
	}
}

func (w *world) receive(q *emulatortest.Queue) *sqs.ReceiveMessageOutput {
	w.t.Helper()
	out, err := w.SQS.ReceiveMessage(w.t.Context(), &sqs.ReceiveMessageInput{QueueUrl: &q.URL, MaxNumberOfMessages: 10, VisibilityTimeout: 180})
	w.must(nil, err)
	return out
}

func (w *world) empty(q *emulatortest.Queue) {
	w.t.Helper()
	for q.Len() > 0 {
		for _, m := range w.receive(q).Messages {
			w.must(w.SQS.DeleteMessage(w.t.Context(), &sqs.DeleteMessageInput{QueueUrl: &q.URL, ReceiptHandle: m.ReceiptHandle}))
		}
	}
}

func (w *world) topicByHand(name string, attributes map[string]string) string {
	w.t.Helper()
	out, err := w.sns.CreateTopic(w.t.Context(), &sns.CreateTopicInput{Name: &name, Attributes: attributes})
	w.must(nil, err)
	return *out.TopicArn
}

// editByHand writes an alarm as Apply would, with a change.
func (w *world) editByHand(kind Kind, edit func(*cloudwatch.PutMetricAlarmInput)) {
	w.t.Helper()
	alarm := Recommended(w.cfg, emulator.Region)[kind]
	alarm.AlarmDescription = new(*alarm.AlarmDescription + ownerMark)
	alarm.AlarmActions = []string{"arn:aws:sns:us-east-1:000000000000:" + w.cfg.TopicName()}
	edit(alarm)
	w.must(w.cloudWatch.PutMetricAlarm(w.t.Context(), alarm))
}
