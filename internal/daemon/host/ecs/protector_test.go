package ecs

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sqsward/sqsward/worker"
)

const (
	hang    = "hang"
	blocked = `{"failure":{"Reason":"DEPLOYMENT_BLOCKED"}}`
)

// task is a protector with an agent in memory, which keeps to the documented API.
type task struct {
	*Protector
	t *testing.T

	mu            sync.Mutex
	expiry        time.Time
	calls         int
	refusal       string // the answer to every call, if set
	log           strings.Builder
	closed        string // why intake is closed
	handlerLimits Limits
}

func (k *task) RoundTrip(r *http.Request) (*http.Response, error) {
	var asked struct {
		ProtectionEnabled bool
		ExpiresInMinutes  int
	}
	err := json.NewDecoder(r.Body).Decode(&asked)
	if err != nil || r.Method != http.MethodPut || r.URL.Path != "/api/7/task-protection/v1/state" ||
		asked.ProtectionEnabled != (asked.ExpiresInMinutes >= 1) || asked.ExpiresInMinutes > 2880 {
		k.t.Errorf("the agent refuses %s %s %+v: %v", r.Method, r.URL, asked, err)
	}
	k.mu.Lock()
	k.calls++
	answer := k.refusal
	if answer == blocked && !asked.ProtectionEnabled {
		answer = "" // a deployment does not refuse a release
	}
	if answer == "" {
		k.expiry = time.Now().Add(time.Duration(asked.ExpiresInMinutes) * time.Minute)
		answer = fmt.Sprintf(`{"protection":{"ProtectionEnabled":%t}}`, asked.ProtectionEnabled)
	}
	k.mu.Unlock()
	if answer == hang {
		<-r.Context().Done()
		return nil, r.Context().Err()
	}
	w := httptest.NewRecorder()
	fmt.Fprint(w, answer)
	return w.Result(), nil
}

func (k *task) Write(p []byte) (int, error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.log.Write(p)
}

func (k *task) refuse(answer string) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.refusal = answer
}

func (k *task) protected() bool {
	synctest.Wait()
	k.mu.Lock()
	defer k.mu.Unlock()
	return time.Now().Before(k.expiry)
}

// unprotected counts the seconds of the next d in which ECS could stop the task, and their longest run.
func (k *task) unprotected(d time.Duration) (total, longest time.Duration) {
	var run time.Duration
	for range d / time.Second {
		if k.protected() {
			run = 0
		} else {
			run += time.Second
			total += time.Second
		}
		longest = max(longest, run)
		time.Sleep(time.Second)
	}
	return total, longest
}

// work runs jobs that each take so long, with a gap after each, until ctx ends.
func (k *task) work(ctx context.Context, takes, gap time.Duration) {
	handler := k.jobs.count(k.handlerLimits, func(context.Context, *worker.Message) error {
		select {
		case <-time.After(takes):
		case <-ctx.Done():
		}
		return nil
	})
	for ctx.Err() == nil {
		if k.whyClosed() != "" && k.handlerLimits.MayBeLong() {
			select {
			case <-time.After(time.Second):
			case <-ctx.Done():
			}
			continue
		}
		if err := handler(ctx, &worker.Message{}); err != nil {
			k.t.Errorf("a message failed: %v", err)
		}
		select {
		case <-time.After(gap):
		case <-ctx.Done():
		}
	}
}

func (k *task) closeIntake(reason string) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.closed = reason
}

func (k *task) whyClosed() string {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.closed
}

// taskTest is for a queue whose jobs all end within a drain.
func taskTest(t *testing.T, test func(t *testing.T, k *task)) { taskTestWith(t, Limits{}, test) }

func taskTestWith(t *testing.T, limits Limits, test func(t *testing.T, k *task)) {
	synctest.Test(t, func(t *testing.T) {
		k := &task{t: t, handlerLimits: limits}
		k.Protector = NewProtector(k, "http://127.0.0.1:9/api/7/", 30*time.Minute, k.closeIntake, slog.New(slog.NewTextHandler(k, nil)))
		k.Wrap(limits, nil)
		go k.Run(t.Context())
		test(t, k)
	})
}

func TestALongJobIsProtectedThroughoutAndAnIdleTaskIsNot(t *testing.T) {
	taskTest(t, func(t *testing.T, k *task) {
		if time.Sleep(time.Hour); k.protected() || k.calls > 0 {
			t.Errorf("an idle task made %d calls", k.calls)
		}
		go k.work(t.Context(), 25*time.Minute, time.Hour)
		if total, _ := k.unprotected(25 * time.Minute); total > 0 {
			t.Errorf("the job was unprotected for %v", total)
		}
		if time.Sleep(linger + time.Second); k.protected() {
			t.Error("the task is protected after its job")
		}
	})
}

func TestManyShortJobsMakeFewCalls(t *testing.T) {
	taskTest(t, func(t *testing.T, k *task) {
		go k.work(t.Context(), 20*time.Millisecond, 30*time.Millisecond)
		if total, _ := k.unprotected(9 * time.Minute); total > 0 || !k.protected() || k.calls > 5 {
			t.Errorf("%d calls for 10,800 messages, unprotected for %v", k.calls, total)
		}
	})
}

func TestATaskThatIsNeverIdleForLongRestsAfterTheLimit(t *testing.T) {
	for _, gap := range []time.Duration{0, linger + 3*time.Second} {
		taskTest(t, func(t *testing.T, k *task) {
			go k.work(t.Context(), time.Minute, gap)
			for range 3 {
				if total, longest := k.unprotected(rest + k.limit); longest < rest || total > 2*rest {
					t.Errorf("with gaps of %v: unprotected for %v, and for %v at a stretch", gap, total, longest)
				}
			}
		})
	}
}

func TestAFailingAgentIsLoggedOnceAndAskedUntilItWorks(t *testing.T) {
	for answer, want := range map[string]string{
		`{"failure":{"Reason":"TASK_NOT_VALID"}}`:     "only a task of a service",
		`{"error":{"Code":"AccessDeniedException"}}`:  "allow ecs:UpdateTaskProtection",
		`{"failure":{"Reason":"DEPLOYMENT_BLOCKED"}}`: "when the older tasks stop",
		`{"error":{"Code":"RequestCanceled"}}`:        "check that the subnet can reach",
		`{"protection":{"ProtectionEnabled":false}}`:  "refused: HTTP 200",
		"<html>": "refused: HTTP 200",
		hang:     "is not responding",
	} {
		taskTest(t, func(t *testing.T, k *task) {
			k.refuse(answer)
			go k.work(t.Context(), time.Second, 0)
			time.Sleep(10 * time.Minute)
			k.refuse("")
			time.Sleep(longestRetry + callTimeout)
			if !k.protected() || k.calls > 20 || strings.Count(k.log.String(), want) != 1 {
				t.Errorf("%s: %d calls; log:\n%s", answer, k.calls, &k.log)
			}
		})
	}
}

func TestProtectionThatCannotBeDroppedExpiresByTheLimit(t *testing.T) {
	taskTest(t, func(t *testing.T, k *task) {
		go k.work(t.Context(), time.Minute, 0)
		time.Sleep(k.limit - time.Minute)
		k.refuse(hang)
		if time.Sleep(2 * time.Minute); k.protected() {
			t.Errorf("protected until %v", k.expiry)
		}
	})
}
