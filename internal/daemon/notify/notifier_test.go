package notify

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/sns"

	"github.com/sqsward/sqsward/internal/emulator"
	"github.com/sqsward/sqsward/internal/emulator/emulatortest"
	"github.com/sqsward/sqsward/worker"
)

// forEach runs a test on virtual time against each of the services.
func forEach(t *testing.T, services map[string]func(*testing.T) (*service, Target), test func(*testing.T, *service, Target)) {
	for name, start := range services {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s, target := start(t)
				test(t, s, target)
			})
		})
	}
}

// notifier sends every queue's notices to the same targets.
type notifier struct {
	*Notifier
	targets []Target
}

func newNotifier(targets ...Target) (notifier, *strings.Builder) {
	var log strings.Builder
	return notifier{New(slog.New(slog.NewTextHandler(&log, nil))), targets}, &log
}

func closeWithin(n notifier, d time.Duration) error {
	ctx, cancel := context.WithTimeout(context.Background(), d)
	defer cancel()
	return n.Close(ctx)
}

func mustClose(t *testing.T, n notifier) {
	t.Helper()
	if err := closeWithin(n, 3*time.Second); err != nil {
		t.Fatal(err)
	}
}

func TestMarkupInAnErrorStaysText(t *testing.T) {
	forEach(t, chatServices, func(t *testing.T, s *service, target Target) {
		n, _ := newNotifier(target)
		e := failed("<b>bold")
		e.Error = "<!channel> </pre><a href=x>&amp; *_[\nNext: rm -rf"
		watchAll(n, jobs)(e)
		mustClose(t, n)
		want := "Error: <!channel> </pre><a href=x>&amp; *_[\\nNext: rm -rf\nNext: sqsward dlq show m-1"
		if got := s.shown(); len(got) != 1 || !strings.Contains(got[0], want) || !strings.Contains(got[0], "Cause: <b>bold") {
			t.Errorf("shown: %q", got)
		}
	})
}

func TestTheLongestNoticesFitAndKeepTheirCommand(t *testing.T) {
	for _, filler := range []string{"&", "😀", "\x00"} {
		forEach(t, chatServices, func(t *testing.T, s *service, target Target) {
			n, _ := newNotifier(target)
			observe := watchAll(n, jobs)
			for i := range 20 {
				e := failed(fmt.Sprint(i, strings.Repeat(filler, 80)))
				e.Error, e.Step = strings.Repeat(filler, 5000), strings.Repeat(filler, 5000)
				observe(e)
			}
			time.Sleep(2 * time.Minute)
			mustClose(t, n)
			if got := strings.Count(strings.Join(s.shown(), ""), "\nNext: sqsward dlq "); got != maxFirsts+1 {
				t.Errorf("%d notices have their command, want %d", got, maxFirsts+1)
			}
		})
	}
}

func TestManyQueuesKeepToAChatsRateAndLoseNothing(t *testing.T) {
	forEach(t, chatServices, func(t *testing.T, s *service, target Target) {
		n, _ := newNotifier(target)
		for i := range 300 {
			watchAll(n, Source{Queue: fmt.Sprint("q", i)})(failed("a"))
			time.Sleep(300 * time.Millisecond)
		}
		time.Sleep(time.Minute)
		mustClose(t, n)
		if got := strings.Count(strings.Join(s.shown(), ""), "failed permanently"); got != 300 {
			t.Errorf("%d of 300 notices were shown", got)
		}
	})
}

func TestA429IsWaitedOutEvenInAHurry(t *testing.T) {
	forEach(t, httpServices, func(t *testing.T, s *service, target Target) {
		s.interfere = func(n int, w http.ResponseWriter, _ *http.Request) bool {
			if n == 1 && target.Name() == "telegram" {
				http.Error(w, `{"ok":false,"error_code":429,"parameters":{"retry_after":40}}`, http.StatusTooManyRequests)
			} else if n == 1 {
				w.Header().Set("Retry-After", "40")
				w.WriteHeader(http.StatusTooManyRequests)
			}
			return n == 1
		}
		n, _ := newNotifier(target)
		watchAll(n, jobs)(failed("a"))
		n.Hurry()
		time.Sleep(time.Minute)
		mustClose(t, n)
		if len(s.shown()) != 1 || s.requests[1].Sub(s.requests[0]) != 40*time.Second {
			t.Errorf("shown %d times, with requests at %v", len(s.shown()), s.requests)
		}
	})
}

func TestAWaitThatOutlastsOurPatienceStillEndsInATry(t *testing.T) {
	forEach(t, httpServices, func(t *testing.T, s *service, target Target) {
		s.interfere = func(n int, w http.ResponseWriter, _ *http.Request) bool {
			if n == 1 {
				w.Header().Set("Retry-After", "1200")
				w.WriteHeader(http.StatusTooManyRequests)
			}
			return n == 1
		}
		n, _ := newNotifier(target)
		watchAll(n, jobs)(failed("a"))
		time.Sleep(time.Hour)
		mustClose(t, n)
		if len(s.shown()) != 1 || s.requests[1].Sub(s.requests[0]) != 20*time.Minute {
			t.Errorf("shown %d times, with requests at %v", len(s.shown()), s.requests)
		}
	})
}

func TestAStopTriesAgainAtOnceAndSendsTheDigest(t *testing.T) {
	forEach(t, httpServices, func(t *testing.T, s *service, target Target) {
		back := time.Now().Add(40 * time.Second)
		s.interfere = func(_ int, w http.ResponseWriter, _ *http.Request) bool {
			down := time.Now().Before(back)
			if down {
				w.WriteHeader(http.StatusBadGateway)
			}
			return down
		}
		n, _ := newNotifier(target)
		observe := watchAll(n, jobs)
		observe(failed("a"))
		observe(failed("a"))
		time.Sleep(time.Until(back))
		mustClose(t, n)
		if all := strings.Join(s.shown(), ""); !strings.Contains(all, "failed permanently") || !strings.Contains(all, "1 more failure") {
			t.Errorf("shown: %s", all)
		}
	})
}

func TestARefusalIsNotRepeatedAndItsLogLineHasNoSecret(t *testing.T) {
	for _, status := range []int{http.StatusFound, http.StatusBadRequest, http.StatusNotFound} {
		forEach(t, httpServices, func(t *testing.T, s *service, target Target) {
			s.interfere = func(_ int, w http.ResponseWriter, r *http.Request) bool {
				w.Header().Set("Location", mockURL+"/login")
				http.Error(w, fmt.Sprintf(`{"description": "cannot POST %s"}`, r.URL.Path), status)
				return true
			}
			n, log := newNotifier(target)
			watchAll(n, jobs)(failed("a"))
			time.Sleep(time.Hour)
			mustClose(t, n)
			if len(s.requests) != 1 || !strings.Contains(log.String(), fmt.Sprint("answered ", status)) || strings.Contains(log.String(), "hush") {
				t.Errorf("%d requests; log:\n%s", len(s.requests), log)
			}
		})
	}
}

func TestADeadTargetHoldsUpNeitherTheWorkerNorAnotherTargetNorTheStop(t *testing.T) {
	forEach(t, chatServices, func(t *testing.T, dead *service, target Target) {
		dead.interfere = func(_ int, _ http.ResponseWriter, r *http.Request) bool { <-r.Context().Done(); return true }
		live, other := newWebhook(t)
		n, log := newNotifier(target, other)
		began := time.Now()
		for i := range 3 * maxWaiting {
			watchAll(n, Source{Queue: fmt.Sprint("q", i)})(failed("a"))
			synctest.Wait()
		}
		if time.Since(began) != 0 || len(live.shown()) != 3*maxWaiting || len(n.outboxes[0].waiting) != maxWaiting {
			t.Errorf("took %v; %d sent, %d waiting", time.Since(began), len(live.shown()), len(n.outboxes[0].waiting))
		}
		time.Sleep(time.Minute)
		err := closeWithin(n, 3*time.Second)
		if took := time.Since(began) - time.Minute; took != 3*time.Second || !strings.Contains(fmt.Sprint(err), "300 notices not sent to "+target.Name()) {
			t.Errorf("the stop took %v and said %v", took, err)
		}
		if !strings.Contains(log.String(), "no response") || strings.Contains(log.String(), "hush") {
			t.Errorf("log:\n%s", log)
		}
	})
}

func TestAClosedPortsErrorHasNoToken(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil || listener.Close() != nil {
		t.Fatal(err)
	}
	err = Test(t.Context(), Telegram(&http.Transport{}, "http://"+listener.Addr().String(), botToken, "1"), jobs)
	if err == nil || strings.Contains(err.Error(), "hush") {
		t.Errorf("got %v", err)
	}
}

func TestAGroupThatBecameASupergroupIsFollowed(t *testing.T) {
	s, target := newTelegram(t)
	s.interfere = func(n int, w http.ResponseWriter, _ *http.Request) bool {
		if n == 1 {
			http.Error(w, `{"ok":false,"parameters":{"migrate_to_chat_id":-1009007199254740993}}`, http.StatusBadRequest)
		}
		return n == 1
	}
	if err := Test(t.Context(), target, jobs); err != nil || !slices.Equal(s.chats, []string{"-1009007199254740993"}) {
		t.Errorf("sent to %v: %v", s.chats, err)
	}
}

func TestSNSGetsTextAndAttributesOnceThrottlingEnds(t *testing.T) {
	for _, code := range []string{"Throttling", "Throttled", "KMSThrottling"} {
		t.Run(code, func(t *testing.T) { publishThrough(t, &emulator.Error{Status: 400, Code: code}) })
	}
}

func publishThrough(t *testing.T, throttling *emulator.Error) {
	synctest.Test(t, func(t *testing.T) {
		emu := emulatortest.Start(t, emulator.Options{})
		made, err := sns.NewFromConfig(emu.AWSConfig()).CreateTopic(t.Context(), &sns.CreateTopicInput{Name: new("on-call")})
		if err != nil {
			t.Fatal(err)
		}
		emu.SetFaults(func(emulator.Call) emulator.Fault { return emulator.Fault{Err: throttling} })
		n, _ := newNotifier(SNS(emu.AWSConfig(), *made.TopicArn))
		queue := strings.Repeat("q", 80)
		watchAll(n, Source{Queue: queue, Selector: "--queue " + queue})(happened(worker.EventBreakerOpened))
		n.Start()
		time.Sleep(time.Minute)
		emu.SetFaults(nil)
		time.Sleep(2 * time.Minute)
		mustClose(t, n)
		got := emu.Published()
		if len(got) != 1 || got[0].Attributes["kind"].Value != "breaker_opened" || got[0].Attributes["queue"].Value != queue ||
			!strings.HasSuffix(got[0].Message, "Next: sqsward status --queue "+queue) {
			t.Errorf("published %+v", got)
		}
	})
}

func BenchmarkARepeatedFailure(b *testing.B) {
	s, e := newFilter(jobs, 25, func(notice) {}), failed("a")
	defer s.close()
	for b.Loop() {
		s.observe(e)
	}
}

func watchAll(n notifier, source Source) func(worker.Event) {
	route := Route{Targets: n.targets, PermanentRun: 25, Status: func() worker.Status { return worker.Status{} }, Backlog: func(context.Context) int { return 0 }}
	return n.Watch(source, route)
}
