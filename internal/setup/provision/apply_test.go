package provision

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/sqsward/sqsward/internal/aws/queueinfo"
	"github.com/sqsward/sqsward/internal/emulator"
	"github.com/sqsward/sqsward/internal/emulator/emulatortest"
	"github.com/sqsward/sqsward/internal/setup/plan"
)

const day = 24 * time.Hour

type account struct {
	*emulatortest.Env
	t *testing.T
}

func newAccount(t *testing.T) account { return account{emulatortest.Start(t, emulator.Options{}), t} }

func named(name string) queueinfo.Address { return queueinfo.Address{Name: name} }

// create takes attributes as names and values in turn.
func (a account) create(name string, attributes ...string) {
	a.t.Helper()
	byName := map[string]string{}
	for pair := range slices.Chunk(attributes, 2) {
		byName[pair[0]] = pair[1]
	}
	if err := a.CreateQueue(name, byName); err != nil {
		a.t.Fatal(err)
	}
}

func redriveTo(dlq string, count int) string {
	return fmt.Sprintf(`{"deadLetterTargetArn":%q,"maxReceiveCount":%d}`, emulator.QueueARN(dlq), count)
}

func (a account) read(name string) queueinfo.Info {
	a.t.Helper()
	info, err := queueinfo.Find(a.t.Context(), a.SQS, named(name))
	if err != nil {
		a.t.Fatal(err)
	}
	return info
}

// apply checks that a dry run writes nothing and foretells the real run, and
// that a second run has nothing left to do.
func (a account) apply(spec Spec, want ...string) {
	a.t.Helper()
	run := func(options Options) []plan.Change {
		a.t.Helper()
		changes, err := Apply(a.t.Context(), a.AWSConfig(), spec, options)
		if err != nil {
			a.t.Fatal(err)
		}
		return changes
	}
	before := a.writes()
	planned := run(Options{DryRun: true})
	if a.writes() != before {
		a.t.Error("the dry run wrote")
	}
	made := run(Options{})
	if diff := cmp.Diff(planned, made); diff != "" {
		a.t.Errorf("the dry run differs from the real one:\n%s", diff)
	}
	var got []string
	for _, change := range made {
		got = append(got, change.Action+" "+change.Name)
	}
	if !slices.Equal(got, want) {
		a.t.Errorf("changes = %q, want %q", got, want)
	}
	before = a.writes()
	if again := run(Options{}); a.writes() != before {
		a.t.Errorf("a second run wrote: %+v", again)
	}
}

func (a account) writes() int { return a.Calls()["CreateQueue"] + a.Calls()["SetQueueAttributes"] }

func TestNewQueueGetsADLQThatOnlyItMayUse(t *testing.T) {
	for name, dlqName := range map[string]string{"jobs": "jobs-dlq", "jobs.fifo": "jobs-dlq.fifo"} {
		a := newAccount(t)
		a.apply(Spec{Queue: named(name)}, "create "+dlqName, "create "+name)
		source, dlq := a.read(name), a.read(dlqName)
		if want := (queueinfo.RedrivePolicy{DLQ: dlq.Address, MaxReceives: 5}); *source.Redrive != want {
			t.Errorf("redrive policy = %v", source.Redrive)
		}
		if source.Retention != 4*day || dlq.Retention != 14*day {
			t.Errorf("retentions are %v and %v", source.Retention, dlq.Retention)
		}
		if !dlq.Allow.Admits(source.ARN()) || dlq.Allow.Admits(emulator.QueueARN("other")) {
			t.Errorf("allow policy = %+v", dlq.Allow)
		}
	}
}

func TestEverySettingReachesANewQueue(t *testing.T) {
	a := newAccount(t)
	a.apply(Spec{
		Queue: named("jobs.fifo"), DLQ: "dead.fifo", MaxReceives: 8, Visibility: 1500 * time.Millisecond,
		Retention: day, DLQRetention: 7 * day, KMSKey: "alias/jobs", ContentDedup: true,
	}, "create dead.fifo", "create jobs.fifo")
	source, dlq := a.read("jobs.fifo"), a.read("dead.fifo")
	got := []any{source.Redrive.MaxReceives, source.Visibility, source.Retention, source.KMSKey, source.Attributes["ContentBasedDeduplication"], dlq.Retention, dlq.KMSKey}
	if want := []any{8, 2 * time.Second, day, "alias/jobs", "true", 7 * day, "alias/jobs"}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestExistingQueueChangesOnlyInWhatWasAsked(t *testing.T) {
	a := newAccount(t)
	a.create("graveyard", attributeRetention, "604800")
	a.create("jobs", "VisibilityTimeout", "120", "DelaySeconds", "7", attributeRetention, "86400", attributeRedrive, redriveTo("graveyard", 9))
	a.apply(Spec{Queue: named("jobs")}, "keep graveyard", "keep jobs")

	want := maps.Clone(a.read("jobs").Attributes)
	a.apply(Spec{Queue: named("jobs"), MaxReceives: 3}, "keep graveyard", "update jobs")
	got := a.read("jobs").Attributes
	want[attributeRedrive], want["LastModifiedTimestamp"] = redriveTo("graveyard", 3), got["LastModifiedTimestamp"]
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestDLQThatDoesNotOutlastItsSourceIsGivenLonger(t *testing.T) {
	a := newAccount(t)
	a.create("dead")
	a.create("jobs", attributeRedrive, redriveTo("dead", 5))
	a.apply(Spec{Queue: named("jobs")}, "update dead", "keep jobs")
	if dlq := a.read("dead"); dlq.Retention != 14*day || dlq.Allow != nil {
		t.Errorf("retention %v, allow policy %+v", dlq.Retention, dlq.Allow)
	}
}

func TestNewDLQOfAnEncryptedQueueTakesItsKey(t *testing.T) {
	a := newAccount(t)
	a.create("jobs", attributeKMSKey, "alias/jobs")
	a.apply(Spec{Queue: named("jobs")}, "create jobs-dlq", "update jobs")
	if key := a.read("jobs-dlq").KMSKey; key != "alias/jobs" {
		t.Errorf("key = %q", key)
	}
}

func TestSharedDLQKeepsItsOtherSourcesAndItsKey(t *testing.T) {
	a := newAccount(t)
	a.apply(Spec{Queue: named("mail"), DLQ: "dead", KMSKey: "alias/mail"}, "create dead", "create mail")
	a.apply(Spec{Queue: named("jobs"), DLQ: "dead", KMSKey: "alias/jobs"}, "update dead", "create jobs")
	dlq := a.read("dead")
	if want := []string{emulator.QueueARN("mail"), emulator.QueueARN("jobs")}; !slices.Equal(dlq.Allow.SourceARNs, want) || dlq.KMSKey != "alias/mail" {
		t.Errorf("allowed %v, key %s", dlq.Allow.SourceARNs, dlq.KMSKey)
	}
}

func TestLoweringRetentionNeedsConsent(t *testing.T) {
	a := newAccount(t)
	a.apply(Spec{Queue: named("jobs")}, "create jobs-dlq", "create jobs")
	spec, declined := Spec{Queue: named("jobs"), Retention: time.Hour}, errors.New("no")
	for _, answer := range []error{declined, nil} {
		_, err := Apply(t.Context(), a.AWSConfig(), spec, Options{Confirm: func(string) error { return answer }})
		if lowered := a.read("jobs").Retention == time.Hour; !errors.Is(err, answer) || lowered != (answer == nil) {
			t.Errorf("answer %v: error %v, lowered %t", answer, err, lowered)
		}
	}
}

func TestImpossibleRequestsAreRefusedBeforeAnyWrite(t *testing.T) {
	a := newAccount(t)
	var ten []string
	for i := range maxAllowedSources {
		ten = append(ten, fmt.Sprintf("%q", emulator.QueueARN(fmt.Sprint("q", i))))
	}
	a.create("full", attributeAllow, `{"redrivePermission":"byQueue","sourceQueueArns":[`+strings.Join(ten, ",")+`]}`)
	a.create("dead")
	a.create("live", attributeRedrive, redriveTo("dead", 5))
	for want, spec := range map[string]Spec{
		"its own dead-letter queue": {Queue: named("jobs"), DLQ: "jobs"},
		"must both be FIFO":         {Queue: named("jobs.fifo"), DLQ: "dead"},
		"is not a queue name":       {Queue: named(strings.Repeat("q", 80))},
		"only FIFO queues":          {Queue: named("jobs"), ContentDedup: true},
		"could expire on arrival":   {Queue: named("jobs"), DLQRetention: 4 * day},
		"already allows 10":         {Queue: named("jobs"), DLQ: "full"},
		"is a dead-letter queue":    {Queue: named("dead")},
		"live is a source queue":    {Queue: named("jobs"), DLQ: "live"},
		"deletes any of its":        {Queue: named("live"), Retention: time.Hour},
	} {
		_, err := Apply(t.Context(), a.AWSConfig(), spec, Options{})
		if _, ok := errors.AsType[plan.Refusal](err); !ok || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "--") || a.writes() > 0 {
			t.Errorf("want %q and no write, got %v and %d", want, err, a.writes())
		}
	}
}

func TestChainThatAlreadyExistsCanStillBeMended(t *testing.T) {
	a := newAccount(t)
	a.create("dead")
	a.create("slow", attributeRedrive, redriveTo("dead", 5), attributeRetention, "1209600")
	a.create("jobs", attributeRedrive, redriveTo("slow", 5))
	a.apply(Spec{Queue: named("jobs"), MaxReceives: 3}, "keep slow", "update jobs")
}

func TestRunCutShortAtAnyWriteIsFinishedByTheNext(t *testing.T) {
	for allowed := range 3 {
		a, spec := newAccount(t), Spec{Queue: named("jobs")}
		a.SetFaults(func(emulator.Call) emulator.Fault {
			if a.writes() > allowed {
				return emulator.Fault{Err: emulator.ErrAccessDenied}
			}
			return emulator.Fault{}
		})
		if _, err := Apply(t.Context(), a.AWSConfig(), spec, Options{}); err == nil {
			t.Fatalf("no error with %d writes allowed", allowed)
		}
		a.SetFaults(nil)
		if _, err := Apply(t.Context(), a.AWSConfig(), spec, Options{}); err != nil {
			t.Fatal(err)
		}
		if source, dlq := a.read("jobs"), a.read("jobs-dlq"); source.Redrive.DLQ != dlq.Address || !dlq.Allow.Admits(source.ARN()) {
			t.Errorf("after %d writes: %v, %+v", allowed, source.Redrive, dlq.Allow)
		}
	}
}

func TestSourceWaitsForTheAllowPolicyToSpread(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a := newAccount(t)
		a.create("dead", attributeAllow, `{"redrivePermission":"denyAll"}`)
		spread := time.Now().Add(40 * time.Second)
		a.SetFaults(func(call emulator.Call) emulator.Fault {
			if call.Operation == "CreateQueue" && time.Now().Before(spread) {
				return emulator.Fault{Err: &emulator.Error{Code: "InvalidParameterValue", Message: "Value {} for parameter RedrivePolicy is invalid."}}
			}
			return emulator.Fault{}
		})
		a.apply(Spec{Queue: named("jobs"), DLQ: "dead"}, "update dead", "create jobs")
	})
}
