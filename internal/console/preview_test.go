package console

import (
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sqsward/sqsward/internal/emulator"
	"github.com/sqsward/sqsward/internal/emulator/emulatortest"
	"github.com/sqsward/sqsward/internal/failure"
	"github.com/sqsward/sqsward/internal/store/checkpoint"
	"github.com/sqsward/sqsward/worker"
)

func (r *rig) put(store worker.Store, key string, value []byte, err error) {
	r.Helper()
	if err == nil {
		_, err = store.Swap(r.Context(), key, "", worker.Item{Value: value, Revision: "1", Expires: time.Now().Add(24 * time.Hour)})
	}
	if err != nil {
		r.Fatal(err)
	}
}

// fail makes dead letters of jobs, with a record each.
func (r *rig) fail(store worker.Store, attempt failure.Attempt, bodies ...string) []string {
	attempt.Time, attempt.Phase, attempt.Class = time.Now(), failure.PhaseFinal, "permanent"
	ids := r.jobs.DeadLetter(emulatortest.Bodies(bodies...)...)
	for _, id := range ids {
		record := failure.Record{MessageID: id, Queue: "jobs", SentAt: time.Now()}
		if record.Add(attempt); attempt.Step != "" {
			record.Checkpoint = "checkpoint/" + id
		}
		value, err := record.Encode()
		r.put(store, failure.Key(id), value, err)
	}
	return ids
}

// decision is the part of a preview that has its button.
func decision(page string) string {
	_, part, _ := strings.Cut(page, `id="decision"`)
	return part
}

func TestAnEditThatFailsKeepsTheRestOfItsFIFOGroupBack(t *testing.T) {
	withRig(t, Options{}, func(r *rig) {
		q := r.emu.Queue("pay.fifo", emulatortest.QueueOptions{MaxReceives: 3})
		for _, m := range [][2]string{{"a", `{"n":1}`}, {"a", "not JSON"}, {"a", `{"n":3}`}, {"b", `{"n":4}`}} {
			q.DeadLetter(emulator.Message{GroupID: m[0], Body: m[1]})
			time.Sleep(2 * time.Minute)
		}
		address, _ := r.open("/queues/pay.fifo/preview", form("snapshot", r.readQueue("pay.fifo"), "action", "edit", "tick", "all"))
		address, page := r.open(address+"/revise", form("jq", ".n += 10", "to", ""))
		r.see(decision(page), "2 messages cannot go", "Edit and replay 2 messages")
		r.open(address+"/confirm", url.Values{})
		if !slices.Equal(sorted(q.Bodies()), []string{`{"n":11}`, `{"n":14}`}) || !slices.Equal(q.DLQ.Bodies(), []string{"not JSON", `{"n":3}`}) {
			r.Errorf("the queue holds %q, and its dead-letter queue %q", q.Bodies(), q.DLQ.Bodies())
		}
	})
}

func TestEachRevisionIsItsOwnProposalAndAChangedFormAsksAgain(t *testing.T) {
	withRig(t, Options{}, func(r *rig) {
		r.jobs.DeadLetter(emulatortest.Bodies(`{"n":1}`, `{"n":2}`)...)
		start := r.preview(r.read(), "edit", "")
		older, _ := r.open(start+"/revise", form("jq", ".n = 7", "to", ""))
		newer, _ := r.open(older+"/revise", form("jq", ".n = 8", "to", ""))
		_, page := r.open(older+"/confirm", form("jq", ".n = 8", "to", "")) // as a browser fills it in after Back
		r.see(page, "Nothing was done", `+  "n": 8`)
		r.open(older+"/confirm", form("jq", ".n = 7", "to", "", "rate", "50"))
		_, page = r.open(newer+"/confirm", form("jq", ".n = 8", "to", ""))
		r.see(decision(page), "no message to replay", "disabled")
		if !slices.Equal(r.jobs.Bodies(), []string{`{"n":7}`, `{"n":7}`}) {
			r.Errorf("jobs holds %q", r.jobs.Bodies())
		}
	})
}

func TestAWarningOrAMistakeIsBesideTheButtonAndTheFormKeepsItsText(t *testing.T) {
	withRig(t, Options{}, func(r *rig) {
		r.jobs.DeadLetter(emulatortest.Bodies(`{"n":1}`)...)
		start := r.preview(r.read(), "edit", "")
		_, page := r.open(start+"/revise", form("body", "{broken", "to", ""))
		r.see(decision(page), "after this edit it is not")
		address, page := r.open(start+"/revise", form("body", `{"n":"by hand"}`, "to", "jbos", "reason", "a slip"))
		r.see(page, `{"n":"by hand"}</textarea>`, `value="jbos"`, `value="a slip"`)
		r.see(decision(page), `role="alert"`, "jbos", "disabled")
		if r.open(address+"/confirm", url.Values{}); r.jobs.DLQ.Len() != 1 {
			r.Error("a refused proposal was carried out")
		}
	})
}

func TestTicksAreKeptAcrossPagesAndNoTickIsNoMessage(t *testing.T) {
	withRig(t, Options{}, func(r *rig) {
		r.jobs.DeadLetterN(120)
		snapshot := r.read()
		_, page := r.open("/queues/jobs/preview", form("snapshot", snapshot, "action", "discard"))
		r.see(page, "No message is ticked")
		list, page := r.open(r.link("queues/jobs/messages", "snapshot", snapshot), nil)
		boxes := regexp.MustCompile(`type="checkbox" name="tick" value="(\d+)"`)
		first := boxes.FindStringSubmatch(page)[1]
		list, page = r.open("/queues/jobs/turn", form("next", list, "page", "2", "tick", first))
		r.see(page, "51 to 100 of 120", `type="hidden" name="tick" value="`+first+`"`)
		second := boxes.FindStringSubmatch(page)[1]
		_, page = r.open("/queues/jobs/preview", form("snapshot", snapshot, "action", "replay", "next", list, "tick", first, "tick", second))
		r.see(page, "Replay 2 messages", "tick="+first+"."+second)
		time.Sleep(doubleClick)
		if again, _ := r.open("/queues/jobs/read", form("next", list)); strings.Contains(again, "tick") {
			r.Errorf("the ticks were carried into another reading: %s", again)
		}
	})
}

func TestHalfFinishedWorkflowsAreCountedBeforeADiscard(t *testing.T) {
	withStore(t, Options{}, func(r *rig, store worker.Store) {
		for _, id := range r.fail(store, failure.Attempt{Cause: "no-stock", Step: "ship"}, slices.Repeat([]string{"order"}, 30)...) {
			value, err := checkpoint.Checkpoint{Status: checkpoint.Running, Steps: []checkpoint.Step{{Name: "charge", Status: checkpoint.StepDone}}}.Encode()
			r.put(store, "checkpoint/"+id, value, err)
		}
		address, page := r.open(r.preview(r.read(), "discard", ""), nil)
		r.see(decision(page), "30 workflows would stay half finished", "charge")
		_, page = r.open(address+"/confirm", url.Values{})
		r.see(page, "Discarded 30 messages")
		r.miss(page, "notice warn")
	})
}

func TestARedriveAsksAgainIfTheQueueHasGrown(t *testing.T) {
	withRig(t, Options{}, func(r *rig) {
		r.jobs.DeadLetterN(3)
		address, _ := r.open("/queues/jobs/redrive/check", form("rate", "50"))
		r.jobs.DeadLetterN(40)
		address, page := r.open(address+"/confirm", url.Values{})
		r.see(page, "Nothing was done", "it would now take 43 messages, and not 3")
		r.jobs.DeadLetterN(1)
		_, page = r.open(address+"/confirm", url.Values{})
		r.see(page, " of 44 messages moved")
	})
}

func TestTwoTabsThatReadAtOnceEachKeepTheirView(t *testing.T) {
	withRig(t, Options{}, func(r *rig) {
		r.jobs.DeadLetter(emulatortest.Bodies("red", "blue")...)
		r.emu.SetFaults(func(emulator.Call) emulator.Fault { return emulator.Fault{Delay: time.Second} })
		time.Sleep(time.Minute)
		tabs := map[string]string{}
		for _, text := range []string{"red", "blue"} {
			tabs[text] = r.send("/queues/jobs/read", form("next", r.link("queues/jobs/messages", "q", text))).Header().Get("Location")
		}
		for text, address := range tabs {
			_, page := r.open(address, nil)
			r.see(page, "1 to 1 of 1", fmt.Sprintf("</span>%s</a>", text))
		}
	})
}

func TestALetterOfASharedQueueGoesHomeAfterADiscardAndAnUndo(t *testing.T) {
	withStore(t, Options{}, func(r *rig, _ worker.Store) {
		policy := fmt.Sprintf(`{"deadLetterTargetArn":%q,"maxReceiveCount":3}`, r.jobs.DLQ.ARN)
		mail := r.emu.Queue("mail", emulatortest.QueueOptions{Attributes: map[string]string{"RedrivePolicy": policy}})
		mail.DLQ = r.jobs.DLQ
		r.jobs.DeadLetter(emulatortest.Bodies("a job")...)
		mail.DeadLetter(emulatortest.Bodies("a mail")...)
		address, page := r.open(r.preview(r.read(), "discard", ""), nil)
		r.see(page, "takes in dead letters of mail as well as those of jobs; choose one source")
		if r.open(address+"/confirm", url.Values{}); r.jobs.DLQ.Len() != 2 {
			r.Fatal("another queue's letter was discarded, though nobody chose it")
		}
		address, page = r.open("/queues/jobs/preview", url.Values{"snapshot": {r.read()}, "action": {"discard"}, "tick": {"0", "1"}})
		r.see(decision(page), "1 of these failed in other queues than jobs", "--id ")
		_, page = r.open(address+"/confirm", url.Values{})
		r.see(page, `<span class="pill ">0</span>`)
		address, _ = r.open("/queues/jobs/undo", form("file", r.archiveOn(page)))
		_, page = r.open(address+"/confirm", url.Values{})
		r.see(page, `<span class="pill bad">2</span>`)
		_, page = r.open("/queues/jobs/dead-letters", nil)
		r.see(page, "An undo has since put 2 messages back")
		r.open(r.preview(r.read(), "replay", "")+"/confirm", url.Values{})
		if !slices.Equal(r.jobs.Bodies(), []string{"a job"}) || !slices.Equal(mail.Bodies(), []string{"a mail"}) {
			r.Errorf("jobs holds %q, and mail %q", r.jobs.Bodies(), mail.Bodies())
		}
	})
}

func TestEachListedFIFOLetterCanBeTakenAndAnUndoSaysThatItLosesTheOrder(t *testing.T) {
	withRig(t, Options{}, func(r *rig) {
		q := r.emu.Queue("pay.fifo", emulatortest.QueueOptions{MaxReceives: 3})
		q.DeadLetterN(7, "a")
		ids := q.DeadLetterN(3, "b")
		time.Sleep(rediscoverAfter + time.Minute)
		snapshot := r.readQueue("pay.fifo")
		for _, id := range ids {
			_, page := r.open("/queues/pay.fifo/messages/"+id+"?snapshot="+snapshot, nil)
			r.see(page, `id="body"`)
		}
		address, _ := r.open("/queues/pay.fifo/preview", form("snapshot", snapshot, "action", "discard", "q", ids[0], "tick", "all"))
		_, page := r.open(address+"/confirm", url.Values{})
		r.see(page, "Discarded 1 message")
		_, page = r.open("/queues/pay.fifo/undo", form("file", r.archiveOn(page)))
		r.see(decision(page), "notice warn", "order")
	})
}

func TestAReplayAsksAgainIfTheWorkersHaveBeenPausedSince(t *testing.T) {
	withStore(t, Options{}, func(r *rig, _ worker.Store) {
		r.jobs.DeadLetterN(2)
		address := r.preview(r.read(), "replay", "")
		r.open("/queues/jobs/pause", url.Values{})
		address, page := r.open(address+"/confirm", url.Values{})
		r.see(page, "Nothing was done", "The workers of jobs are paused")
		_, page = r.open(address+"/confirm", url.Values{})
		r.see(page, "Replayed 2 messages")
	})
}
