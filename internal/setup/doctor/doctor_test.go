package doctor

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/cloudwatch"
	"github.com/aws/aws-sdk-go-v2/service/cloudwatch/types"
	"github.com/aws/aws-sdk-go-v2/service/sns"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/google/go-cmp/cmp"

	"github.com/sqsward/sqsward/alarms"
	"github.com/sqsward/sqsward/internal/aws/cwclient"
	"github.com/sqsward/sqsward/internal/aws/queueinfo"
	"github.com/sqsward/sqsward/internal/emulator"
	"github.com/sqsward/sqsward/internal/emulator/emulatortest"
	"github.com/sqsward/sqsward/internal/setup/provision"
	"github.com/sqsward/sqsward/internal/store/storeurl"
	"github.com/sqsward/sqsward/worker"
)

const topicARN = "arn:aws:sns:us-east-1:000000000000:oncall"

// patient is a healthy set-up, for a test to break.
type patient struct {
	*emulatortest.Env
	Subject
	t      *testing.T
	alarms alarms.Config
}

func newPatient(t *testing.T, queue string) *patient {
	p := &patient{Env: emulatortest.Start(t, emulator.Options{}), t: t}
	p.Subject = Subject{
		Queue: queueinfo.Address{Name: queue}, Timeout: 5 * time.Minute, Retry: worker.Backoff{Patience: 15 * time.Minute, MaxWait: 24 * time.Hour}, Breaker: true,
		Store: storeurl.Location{Kind: storeurl.SQLite, Path: filepath.Join(t.TempDir(), "store.db")},
	}
	p.alarms = alarms.Config{Queue: queue, DLQ: provision.DLQName(queue), Topic: "oncall", Subscribers: []string{"oncall@example.com"}}
	p.must(provision.Apply(t.Context(), p.AWSConfig(), provision.Spec{Queue: p.Subject.Queue, Alarms: &p.alarms}, provision.Options{}))
	p.ConfirmSubscription("oncall@example.com")
	return p
}

func (p *patient) must(_ any, err error) {
	p.t.Helper()
	if err != nil {
		p.t.Fatal(err)
	}
}

func (p *patient) set(queue, attribute, value string) {
	p.t.Helper()
	p.must(p.SQS.SetQueueAttributes(p.t.Context(), &sqs.SetQueueAttributesInput{QueueUrl: new(emulator.QueueURL(queue)), Attributes: map[string]string{attribute: value}}))
}

func (p *patient) redrive(queue, dlq string, count int) {
	address, err := queueinfo.ParseARN(emulator.QueueARN(dlq))
	p.must(nil, err)
	p.set(queue, "RedrivePolicy", queueinfo.RedrivePolicy{DLQ: address, MaxReceives: count}.String())
}

func (p *patient) sns() *sns.Client { return sns.NewFromConfig(p.AWSConfig()) }

func (p *patient) setTopic(attribute, value string) {
	p.must(p.sns().SetTopicAttributes(p.t.Context(), &sns.SetTopicAttributesInput{TopicArn: new(topicARN), AttributeName: &attribute, AttributeValue: &value}))
}

func (p *patient) deleteAlarms() {
	for _, alarm := range alarms.Recommended(p.alarms, emulator.Region) {
		p.must(cloudwatch.NewFromConfig(p.AWSConfig()).DeleteAlarms(p.t.Context(), &cloudwatch.DeleteAlarmsInput{AlarmNames: []string{*alarm.AlarmName}}))
	}
}

type alarm = cloudwatch.PutMetricAlarmInput

// putAlarm writes the not-empty alarm with a change.
func (p *patient) putAlarm(edit func(*alarm)) {
	a := alarms.Recommended(p.alarms, emulator.Region)[alarms.NotEmpty]
	a.AlarmActions = []string{topicARN}
	edit(a)
	time.Sleep(time.Second) // CloudWatch takes three of these calls a second
	p.must(cloudwatch.NewFromConfig(p.AWSConfig()).PutMetricAlarm(p.t.Context(), a))
}

func onlyAlarm(edit func(*alarm)) func(*patient) {
	return func(p *patient) {
		p.deleteAlarms()
		p.putAlarm(edit)
	}
}

func denying(refused func(emulator.Call) bool) func(*patient) {
	return func(p *patient) {
		p.SetFaults(func(call emulator.Call) (fault emulator.Fault) {
			if refused(call) {
				fault.Err = emulator.ErrAccessDenied
			}
			return fault
		})
	}
}

// wantTrouble takes "severity check" for each finding that is worse than a note.
func (p *patient) wantTrouble(want ...string) Report {
	p.t.Helper()
	report := Examine(p.t.Context(), p.AWSConfig(), p.Subject)
	var got []string
	for _, f := range report.Findings {
		if f.Severity != OK && (f.Reason == "" || (f.Fix == "" && f.Severity != Unchecked)) {
			p.t.Errorf("no reason or no fix: %+v", f)
		}
		if f.Severity != OK && f.Severity != Note {
			got = append(got, string(f.Severity)+" "+f.Check)
		}
	}
	if !slices.Equal(got, want) {
		p.t.Errorf("found %q, want %q\n%+v", got, want, report.Findings)
	}
	return report
}

func TestWhatSetupMadeIsHealthyAndIsOnlyRead(t *testing.T) {
	for _, queue := range []string{"jobs", "jobs.fifo"} {
		p := newPatient(t, queue)
		p.OnCall(func(call emulator.Call) {
			if !slices.ContainsFunc([]string{"Get", "List", "Describe"}, func(verb string) bool { return strings.HasPrefix(call.Operation, verb) }) {
				t.Errorf("doctor called %s", call.Operation)
			}
		})
		p.wantTrouble()
		if _, err := os.Stat(p.Store.Path); err == nil {
			t.Error("doctor made the store")
		}
	}
}

func vpcPolicy(action, exemption string) string {
	return `{"Statement":{"Effect":"Deny","Principal":"*","Action":"` + action + `","Resource":"*","Condition":{"StringNotEquals":{"aws:sourceVpce":["vpce-1"]}` + exemption + `}}}`
}

func TestEachFaultIsFoundAndNothingElse(t *testing.T) {
	const exempt = `,"StringNotEqualsIfExists":{"aws:CalledViaLast":"sqs.amazonaws.com"}`
	for name, c := range map[string]struct {
		harm func(*patient)
		want string
	}{
		"no queue":          {func(p *patient) { p.Subject.Queue.Name = "jbos" }, "error queue"},
		"no redrive policy": {func(p *patient) { p.set("jobs", "RedrivePolicy", "") }, "error redrive-policy"},
		"DLQ deleted": {func(p *patient) {
			p.must(p.SQS.DeleteQueue(p.t.Context(), &sqs.DeleteQueueInput{QueueUrl: new(emulator.QueueURL("jobs-dlq"))}))
		}, "error dlq"},
		"one receive":                     {func(p *patient) { p.redrive("jobs", "jobs-dlq", 1) }, "warning max-receives"},
		"very many receives":              {func(p *patient) { p.redrive("jobs", "jobs-dlq", 101) }, "warning max-receives"},
		"both keep four days":             {func(p *patient) { p.set("jobs-dlq", "MessageRetentionPeriod", "345600"); reapply("oncall")(p) }, "warning dlq-retention"},
		"backoff outlasts retention":      {func(p *patient) { p.set("jobs", "MessageRetentionPeriod", "3600"); p.Retry.Base = 15 * time.Minute }, "warning backoff"},
		"patience outlasts retention":     {func(p *patient) { p.set("jobs", "MessageRetentionPeriod", "600"); reapply("oncall")(p) }, "warning backoff"},
		"DLQ has a DLQ":                   {func(p *patient) { p.must(nil, p.CreateQueue("deeper", nil)); p.redrive("jobs-dlq", "deeper", 5) }, "warning dlq-chain"},
		"allow policy excludes us":        {func(p *patient) { p.set("jobs-dlq", "RedriveAllowPolicy", `{"redrivePermission":"denyAll"}`) }, "error allow-policy"},
		"source confined to a VPC":        {func(p *patient) { p.set("jobs", "Policy", vpcPolicy("SQS:Send*", "")) }, "error vpc-policy"},
		"DLQ confined to a VPC":           {func(p *patient) { p.set("jobs-dlq", "Policy", vpcPolicy("sqs:*", "")) }, "error vpc-policy"},
		"VPC rule exempts SQS":            {func(p *patient) { p.set("jobs-dlq", "Policy", vpcPolicy("sqs:*", exempt)) }, ""},
		"VPC rule binds only consumers":   {func(p *patient) { p.set("jobs", "Policy", vpcPolicy("sqs:ReceiveMessage", "")) }, ""},
		"only the source has a key":       {func(p *patient) { p.set("jobs", "KmsMasterKeyId", "alias/aws/sqs") }, "warning kms"},
		"key cannot be read":              {func(p *patient) { p.set("jobs-dlq", "KmsMasterKeyId", "alias/jobs") }, "unchecked kms"},
		"keys forgotten before a redrive": {func(p *patient) { p.KeyRetention = time.Hour }, "warning idempotency"},

		"no alarm":                     {(*patient).deleteAlarms, "error alarm"},
		"alarm on messages sent":       {onlyAlarm(func(a *alarm) { a.MetricName = new(metricSent) }), "error alarm-metric"},
		"alarm the wrong way":          {onlyAlarm(func(a *alarm) { a.ComparisonOperator = "LessThanThreshold" }), "error alarm-metric"},
		"alarm waits for ten":          {onlyAlarm(func(a *alarm) { a.Threshold = new(10.0) }), "warning alarm"},
		"alarm has no action":          {onlyAlarm(func(a *alarm) { a.AlarmActions = nil }), "error alarm-action"},
		"somebody else's alarm":        {onlyAlarm(func(a *alarm) { a.AlarmName = new("dead letters") }), ""},
		"the first alarm is muted":     {func(p *patient) { p.putAlarm(func(a *alarm) { a.ActionsEnabled = new(false) }) }, "error alarm-action"},
		"a rule mutes the first alarm": {muteRule("ACTIVE", "not-empty"), "error alarm-mute"},
		"a rule mutes another alarm":   {muteRule("ACTIVE", "growing"), "warning alarm-mute"},
		"a rule is only scheduled":     {muteRule("SCHEDULED", "not-empty"), ""},
		"a rule has expired":           {muteRule("EXPIRED", "not-empty"), ""},
		"retention lowered since":      {func(p *patient) { p.set("jobs-dlq", "MessageRetentionPeriod", "432000") }, "warning alarm-definition"},
		"topic deleted": {func(p *patient) {
			p.must(p.sns().DeleteTopic(p.t.Context(), &sns.DeleteTopicInput{TopicArn: new(topicARN)}))
		}, "error topic"},
		"topic under AWS's key": {func(p *patient) { p.setTopic("KmsMasterKeyId", "alias/aws/sns") }, "error topic"},
		"topic shuts CloudWatch out": {func(p *patient) {
			p.setTopic("Policy", `{"Statement":[{"Effect":"Allow","Principal":{"Service":"events.amazonaws.com"},"Action":"sns:Publish"}]}`)
		}, "error topic"},
		"topic names CloudWatch": {func(p *patient) {
			p.setTopic("Policy", `{"Statement":[{"Effect":"Allow","Principal":{"Service":["cloudwatch.amazonaws.com"]},"Action":"sns:Publish"}]}`)
		}, ""},
		"no subscription":        {reapply("new"), "error subscription"},
		"none is confirmed":      {reapply("new", "a@example.com"), "error subscription"},
		"one is not confirmed":   {reapply("oncall", "a@example.com"), "warning subscription"},
		"only a sandboxed phone": {func(p *patient) { reapply("new", "+15550100")(p); p.EnterSMSSandbox() }, "error sms-sandbox"},
		"also a sandboxed phone": {func(p *patient) { reapply("oncall", "+15550100")(p); p.EnterSMSSandbox("+15550199") }, "warning sms-sandbox"},
		"a verified phone":       {func(p *patient) { reapply("new", "+15550100")(p); p.EnterSMSSandbox("+15550100") }, ""},

		"store is damaged":     {func(p *patient) { p.must(nil, os.WriteFile(p.Store.Path, []byte(strings.Repeat("text", 99)), 0o600)) }, "error store"},
		"records are not here": {func(p *patient) { p.must(p.DeadLetter("jobs", emulator.Message{Body: "x"})) }, "warning store"},

		"may not read the queue": {denying(func(c emulator.Call) bool { return c.Queue == "jobs" }), "unchecked queue"},
		"may not read the DLQ":   {denying(func(c emulator.Call) bool { return c.Queue == "jobs-dlq" }), "unchecked dlq"},
		"no alarm for an outage": {func(p *patient) {
			p.must(cloudwatch.NewFromConfig(p.AWSConfig()).DeleteAlarms(p.t.Context(), &cloudwatch.DeleteAlarmsInput{AlarmNames: []string{"sqsward-jobs-stuck"}}))
		}, "warning alarm-definition"},
		"jobs that outlast the alarm": {func(p *patient) { p.Timeout = time.Hour }, "warning alarm-definition"},
		"patience outlasts max_wait":  {func(p *patient) { p.Retry.MaxWait = 5 * time.Minute }, "warning backoff"},
		"may not read the alarms":     {denying(func(c emulator.Call) bool { return c.Service == "cloudwatch" }), "unchecked alarm"},
		"may not read mute rules":     {denying(func(c emulator.Call) bool { return c.Operation == "ListAlarmMuteRules" }), "unchecked alarm-mute"},
		"may not read the topic":      {denying(func(c emulator.Call) bool { return c.Service == "sns" }), "unchecked topic"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				p := newPatient(t, "jobs")
				c.harm(p)
				p.wantTrouble(slices.DeleteFunc([]string{c.want}, func(s string) bool { return s == "" })...)
			})
		})
	}
}

func muteRule(status types.AlarmMuteRuleStatus, kind string) func(*patient) {
	return func(p *patient) {
		p.SetMuteRules(emulator.MuteRule{Name: "nights", Status: status, Alarms: []string{"sqsward-jobs-dlq-" + kind}})
	}
}

func TestAlarmsWithOtherMetricsAreOutOfDateUntilApplied(t *testing.T) {
	synctest.Test(t, testOutOfDateAlarms)
}

func testOutOfDateAlarms(t *testing.T) {
	for mark, fix := range map[string]string{cwclient.OwnerMark: "sqsward alarms apply --queue jobs", "": "--emit cloudformation"} {
		p := newPatient(t, "jobs")
		for name, queue := range map[string]string{"sqsward-jobs-dlq-expiring": "jobs-dlq", "sqsward-jobs-behind": "jobs"} {
			p.putAlarm(func(a *alarm) {
				a.AlarmName, a.AlarmDescription, a.MetricName, a.Threshold = &name, new("Old."+mark), new(metricAge), new(3600.0)
				a.Dimensions[0].Value = &queue
			})
		}
		for _, f := range p.wantTrouble("warning alarm-definition", "warning alarm-definition").Findings {
			if f.Check == "alarm-definition" && !strings.Contains(f.Fix, fix) {
				t.Errorf("fix: %s", f.Fix)
			}
		}
		if mark != "" {
			reapply("oncall")(p)
			p.wantTrouble()
		}
	}
}

func reapply(topic string, subscribers ...string) func(*patient) {
	return func(p *patient) {
		p.alarms.Topic, p.alarms.Subscribers = topic, subscribers
		p.must(alarms.New(p.AWSConfig()).Apply(p.t.Context(), p.alarms))
	}
}

func TestFIFOBatchingIsNamedAsARiskOnFIFOQueuesOnly(t *testing.T) {
	for queue, want := range map[string][]string{"jobs": nil, "jobs.fifo": {"warning fifo-batch"}} {
		p := newPatient(t, queue)
		p.FIFOBatch = true
		p.wantTrouble(want...)
	}
}

func TestRetriesFollowTheBackoffAndTheBreaker(t *testing.T) {
	p := newPatient(t, "jobs")
	for _, want := range []*Retries{
		{Backoff: 90, Outage: 90},
		{Patience: 900, Backoff: 900, Outage: 900},
		{Patience: 900, Backoff: 900, Outage: 3600, Breaker: true},
	} {
		p.Retry = worker.Backoff{Base: 10 * time.Second, Max: 30 * time.Second, Patience: time.Duration(want.Patience) * time.Second, MaxWait: time.Hour}
		p.Breaker, want.Attempts, want.Delays = want.Breaker, 5, []int{10, 20, 30, 30}
		if diff := cmp.Diff(want, p.wantTrouble().Retries); diff != "" {
			t.Error(diff)
		}
	}
}
