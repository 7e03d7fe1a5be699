package console

import (
	"fmt"
	"html"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sqsward/sqsward/config"
	"github.com/sqsward/sqsward/internal/aws/awsenv"
	"github.com/sqsward/sqsward/internal/emulator"
	"github.com/sqsward/sqsward/internal/emulator/emulatortest"
	"github.com/sqsward/sqsward/internal/ops"
	"github.com/sqsward/sqsward/worker"
	"github.com/sqsward/sqsward/worker/store/sqlite"
)

// rig is a console on the emulator, with the queue jobs and a browser that has signed in.
type rig struct {
	testing.TB
	*Console
	emu   *emulatortest.Env
	jobs  *emulatortest.Queue
	store string
}

func newRig(t testing.TB, store string, options Options) *rig {
	return newRigOn(t, emulatortest.Start(t, emulator.Options{}), store, options)
}

func newRigOn(t testing.TB, emu *emulatortest.Env, store string, options Options) *rig {
	r := &rig{TB: t, store: store, emu: emu}
	r.jobs = r.emu.Queue("jobs", emulatortest.QueueOptions{MaxReceives: 3})
	cfg, err := config.Load(config.Sources{Env: []string{"SQSWARD_STORE_URL=" + store}})
	if err != nil {
		t.Fatal(err)
	}
	env := map[string]string{"XDG_STATE_HOME": t.TempDir(), "USER": "sam"}
	if options.Ops, err = ops.New(cfg, ops.Process{Getenv: func(name string) string { return env[name] }, AWS: new(r.emu.AWSConfig())}); err != nil {
		t.Fatal(err)
	}
	options.Discover, options.Listen = true, &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: 8474}
	options.Selector, options.Explain = func(ref ops.Ref) string {
		if ref.Queue == "" {
			return "--dlq " + ref.DLQ
		}
		return "--queue " + ref.Queue
	}, awsenv.Explain
	options.LettersSelector = options.Selector
	r.Console = New(options)
	t.Cleanup(func() {
		r.Close()
		_ = options.Ops.Close()
	})
	return r
}

func withRig(t *testing.T, options Options, test func(*rig)) {
	synctest.Test(t, func(t *testing.T) { test(newRig(t, "none", options)) })
}

// withStore gives the console a store of its own, which the test can also write to.
func withStore(t *testing.T, options Options, test func(*rig, worker.Store)) {
	path := filepath.Join(t.TempDir(), "store.db")
	synctest.Test(t, func(t *testing.T) {
		store, err := sqlite.Open(t.Context(), path)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = store.Close() })
		test(newRig(t, "sqlite:"+path, options), store)
	})
}

func form(pairs ...string) url.Values {
	values := url.Values{}
	for pair := range slices.Chunk(pairs, 2) {
		values.Add(pair[0], pair[1])
	}
	return values
}

// send makes one request in memory. A nil form makes it a GET. A path is taken to be one of the console's pages.
func (r *rig) send(address string, form url.Values, changes ...func(*http.Request)) *httptest.ResponseRecorder {
	if strings.HasPrefix(address, "/") && !session.MatchString(address) {
		address = r.door.home + address
	}
	request := httptest.NewRequest(http.MethodGet, address, nil)
	if form != nil {
		request = httptest.NewRequest(http.MethodPost, address, strings.NewReader(form.Encode()))
		request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	}
	request.Host = "127.0.0.1:8474"
	request.AddCookie(&r.door.cookie)
	for _, change := range changes {
		change(request)
	}
	response := httptest.NewRecorder()
	r.ServeHTTP(response, request)
	return response
}

// open follows redirects, and waits for any job. It gives the last address and its text.
func (r *rig) open(address string, form url.Values) (string, string) {
	for ; ; form = nil {
		response := r.send(address, form)
		switch page := response.Body.String(); {
		case response.Code == http.StatusSeeOther:
			address, _, _ = strings.Cut(response.Header().Get("Location"), "#")
		case strings.Contains(page, "template: "):
			r.Fatalf("%s: %s", address, page)
		case strings.Contains(page, "data-busy"):
			time.Sleep(time.Second)
		default:
			return address, html.UnescapeString(page)
		}
	}
}

func (r *rig) see(page string, texts ...string) {
	r.Helper()
	for _, text := range texts {
		if !strings.Contains(page, text) {
			r.Errorf("%q is not on the page:\n%s", text, regexp.MustCompile(`(\s|<[^>]*>)+`).ReplaceAllString(page, " "))
		}
	}
}

func (r *rig) miss(page string, texts ...string) {
	r.Helper()
	for _, text := range texts {
		if strings.Contains(page, text) {
			r.Errorf("%q is on the page:\n%s", text, regexp.MustCompile(`(\s|<[^>]*>)+`).ReplaceAllString(page, " "))
		}
	}
}

// read gives the id of a new snapshot.
func (r *rig) read() string { return r.readQueue("jobs") }

func (r *rig) readQueue(name string) string {
	time.Sleep(doubleClick)
	address, _ := r.open("/queues/"+name+"/read", url.Values{})
	_, id, _ := strings.Cut(address, "snapshot=")
	return id
}

func (r *rig) preview(snapshot, action, text string) string {
	address, _ := r.open("/queues/jobs/preview", url.Values{"snapshot": {snapshot}, "action": {action}, "q": {text}, "tick": {"all"}})
	return address
}

func TestNoGETReceivesOrChangesAnything(t *testing.T) {
	withRig(t, Options{}, func(r *rig) {
		r.jobs.DeadLetterN(60)
		snapshot := r.read()
		pending := []string{"/", r.preview(snapshot, "discard", ""), r.preview(snapshot, "edit", "")}
		r.emu.OnCall(func(call emulator.Call) {
			if !regexp.MustCompile(`^(Get|List|Describe)`).MatchString(call.Operation) {
				t.Errorf("a GET called %s", call.Operation)
			}
		})
		links, seen := regexp.MustCompile(`(?:href|action)="(/s-[^"]*)"`), map[string]bool{}
		for ; len(pending) > 0; pending = pending[1:] {
			_, page := r.open(pending[0], nil)
			for _, link := range links.FindAllStringSubmatch(page, -1) {
				if !seen[link[1]] {
					seen[link[1]], pending = true, append(pending, link[1])
				}
			}
		}
		if len(seen) < 65 || !seen[r.link("queues/jobs/redrive/check")] || !seen[r.link("queues/jobs/pause")] {
			t.Errorf("only these were reached: %v", seen)
		}
	})
}

func TestWhoIsLetIn(t *testing.T) {
	stranger := func(r *http.Request) { r.Header.Del("Cookie") }
	host := func(name string) func(*http.Request) { return func(r *http.Request) { r.Host = name } }
	header := func(name, value string) func(*http.Request) {
		return func(r *http.Request) { r.Header.Set(name, value) }
	}
	withRig(t, Options{}, func(r *rig) {
		ticket := r.Ticket()
		for i, c := range []struct {
			address string
			form    url.Values
			change  func(*http.Request)
			want    int
		}{
			{"/queues/jobs", nil, stranger, 401},
			{"/?token=", nil, stranger, 401},
			{"/assets/../queues/jobs", nil, stranger, 401},
			{"http://127.0.0.1:8474/", nil, stranger, 401},
			{"http://127.0.0.1:8474/s-0123456789ab/history", nil, stranger, 401},
			{"http://127.0.0.1:8474/sign-in", form("token", "wrong"), stranger, 401},
			{"http://127.0.0.1:8474/templates/layout.html", nil, stranger, 401},
			{"http://127.0.0.1:8474/assets/base.css", nil, stranger, 200},
			{"/queues/jobs/read", url.Values{}, stranger, 401},
			{"/", nil, header("Cookie", "sqsward-8474="+r.door.token), 401},
			{r.Address(), nil, stranger, 303},
			{ticket, nil, stranger, 303},
			{ticket, nil, stranger, 401},
			{"/", nil, host("localhost:9000"), 200},
			{"/", nil, host("[::1]:8474"), 200},
			{"/", nil, host("localhost.rebound.test"), 403},
			{"/queues/jobs/read", url.Values{}, header("Sec-Fetch-Site", "same-site"), 403},
			{"/queues/jobs/read", url.Values{}, header("Origin", "http://127.0.0.1:9000"), 403},
			{"/fix", url.Values{}, host("localhost"), 405},
		} {
			response := r.send(c.address, c.form, c.change)
			if response.Code != c.want || response.Header().Get("Content-Security-Policy") != contentPolicy {
				t.Errorf("%d, %s: got %d, want %d", i, c.address, response.Code, c.want)
			}
			if told := fmt.Sprint(response.Header(), response.Body); c.want == 401 && (strings.Contains(told, emulator.Region) || strings.Contains(told, r.door.home)) {
				t.Errorf("%s tells a stranger the Region, or the cookie's path", c.address)
			}
		}
		ticket = r.Ticket()
		time.Sleep(ticketLife)
		if code := r.send(ticket, nil, stranger).Code; code != 401 {
			t.Errorf("an old ticket gave %d", code)
		}
	})
}

func TestAFormLeadsOnlyToTheConsolesOwnPages(t *testing.T) {
	d := door{home: "/ops"}
	for address, want := range map[string]string{
		"/ops/history?id=1": "/ops/history?id=1", "/ops/?q=a": "/ops/?q=a", "": "/ops/", "//other.test/ops/a": "/ops/",
		"/ops/../a": "/ops/", "/opsx": "/ops/", "javascript:a": "/ops/", `/ops/\a`: "/ops/%5Ca",
	} {
		if got := d.local(address).String(); got != want {
			t.Errorf("%q leads to %q, want %q", address, got, want)
		}
	}
}

func TestReadOnlyRefusesEveryChange(t *testing.T) {
	withRig(t, Options{ReadOnly: true}, func(r *rig) {
		r.jobs.DeadLetterN(2)
		snapshot := r.read()
		download := r.preview(snapshot, "download", "")
		for _, address := range []string{
			download + "/confirm", download + "/revise", "/queues/jobs/preview", "/queues/jobs/undo", "/queues/jobs/pause",
			"/queues/jobs/resume", "/queues/jobs/heal", "/queues/jobs/jobs/cancel", "/queues/jobs/redrive/check", "/queues/jobs/redrive/cancel",
		} {
			if code := r.send(address, url.Values{"snapshot": {snapshot}, "action": {"replay"}}).Code; code != http.StatusForbidden {
				t.Errorf("%s gave %d", address, code)
			}
		}
		if csv := r.send(download+"/download", url.Values{"format": {"csv"}}).Body.String(); strings.Count(csv, "\n") != 3 {
			t.Errorf("the download is %q", csv)
		}
	})
}

func TestTwoTabsKeepTheirViewsAndNothingIsDoneTwice(t *testing.T) {
	withRig(t, Options{}, func(r *rig) {
		r.jobs.DeadLetter(emulatortest.Bodies("red 1", "red 2", "blue")...)
		snapshot := r.read()
		first, second := r.preview(snapshot, "replay", "red"), r.preview(snapshot, "replay", "")
		job, page := r.open(first+"/confirm", url.Values{"reason": {"it's fixed"}})
		r.see(page, "Replayed 2 messages", `sqsward dlq replay --queue jobs --contains red --reason 'it'\''s fixed'`)
		if again, _ := r.open(first+"/confirm", url.Values{}); again != job {
			t.Errorf("a second yes led to %s, not %s", again, job)
		}
		_, page = r.open("/queues/jobs/messages?snapshot="+snapshot, nil)
		r.see(page, "red 1", "Show the latest")
		_, page = r.open("/queues/jobs/messages", nil)
		r.see(page, "1 to 1 of 1", "not counting 2 replayed or discarded since")
		rest, page := r.open(second+"/confirm", form("reason", "all of them"))
		r.see(page, "Nothing was done", "2 of the 3 messages left the dead-letter queue", "Replay 1 message", `value="all of them"`)
		if r.jobs.Len() != 2 {
			t.Errorf("before the second question, jobs holds %q", r.jobs.Bodies())
		}
		_, page = r.open(rest+"/confirm", url.Values{})
		r.see(page, "Replayed 1 message")
		if r.jobs.Len() != 3 {
			t.Errorf("jobs holds %q", r.jobs.Bodies())
		}
	})
}

func TestARedriveKeepsOtherWorkOutAndCanBeCancelled(t *testing.T) {
	withStore(t, Options{}, func(r *rig, _ worker.Store) {
		r.jobs.DeadLetterN(500)
		_, page := r.open("/queues/jobs/redrive/check", url.Values{"rate": {"501"}})
		r.see(page, "The rate takes a whole number from 1 to 500")
		preview, _ := r.open("/queues/jobs/redrive/check", url.Values{"rate": {"1"}})
		job := r.send(preview+"/confirm", url.Values{}).Header().Get("Location")
		time.Sleep(20 * time.Second)
		if code := r.send("/queues/jobs/read", url.Values{}).Code; code != http.StatusConflict {
			t.Errorf("a reading gave %d", code)
		}
		_, page = r.open(job+"/cancel", url.Values{})
		r.see(page, "cancelled", " of 500 messages moved")
		_, page = r.open("/history", nil)
		r.see(page, ">Cancel</a>", ">Redrive</a>")
		left := r.jobs.DLQ.Len()
		time.Sleep(time.Minute)
		if left == 500 || r.jobs.DLQ.Len() != left {
			t.Errorf("%d were left, and then %d", left, r.jobs.DLQ.Len())
		}
	})
}

func TestAFailureOfSQSIsShownAndPasses(t *testing.T) {
	withRig(t, Options{}, func(r *rig) {
		r.jobs.DeadLetterN(7)
		r.open("/", nil)
		r.emu.SetFaults(func(emulator.Call) emulator.Fault { return emulator.Fault{Err: emulator.ErrExpiredToken} })
		time.Sleep(time.Minute)
		_, page := r.open("/", nil)
		r.see(page, "expired", "/queues/jobs", "data-stale", "The figures are out of date")
		r.emu.SetFaults(nil)
		time.Sleep(time.Minute)
		if _, page = r.open("/", nil); strings.Contains(page, "expired") || strings.Contains(page, "data-stale") {
			t.Error("the failure is still shown")
		}
		r.see(page, "7 dead letters of jobs")
	})
}

func TestCountingStopsWhileNobodyLooks(t *testing.T) {
	withRig(t, Options{}, func(r *rig) {
		time.Sleep(idleAfter + time.Minute)
		before := r.emu.Calls()["GetQueueAttributes"]
		r.jobs.DeadLetterN(3)
		time.Sleep(time.Hour)
		if calls := r.emu.Calls()["GetQueueAttributes"] - before; calls != 0 {
			t.Errorf("%d calls were made", calls)
		}
		_, page := r.open("/", nil)
		r.see(page, "3 dead letters of jobs")
	})
}

func TestTheEditorKeepsWhatWasNotTyped(t *testing.T) {
	for _, body := range []string{`{"a":"UK","n":9007199254740993,"p":10.50,"s":"\u00e9<"}`, `{"a": "UK"}`, "{\r\n \"a\": \"UK\"\r\n}", "\nUK\n", "UK"} {
		sent := regexp.MustCompile(`\r?\n`).ReplaceAllString(forEditor(body), "\r\n")
		if got, want := fromEditor(strings.ReplaceAll(sent, "UK", "GB"), body), strings.ReplaceAll(body, "UK", "GB"); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
