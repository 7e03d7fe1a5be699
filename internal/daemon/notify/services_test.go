package notify

import (
	"encoding/json"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
	"unicode/utf16"
)

const (
	mockURL  = "http://127.0.0.1:9"
	botToken = "123456:hush-hush"
	hookPath = "/services/T0/B0/hush-hush"
)

// service is a chat or a webhook in memory. A request that breaks one of the
// service's documented rules fails the test.
type service struct {
	t *testing.T
	// read checks a request, and gives the text that a person would see.
	read    func(s *service, r *http.Request, body []byte) (string, error)
	success string
	// interfere, if it answers true, has dealt with the nth request instead.
	interfere func(n int, w http.ResponseWriter, r *http.Request) bool

	mu       sync.Mutex
	requests []time.Time
	messages []string
	chats    []string
}

func (s *service) RoundTrip(r *http.Request) (*http.Response, error) {
	body, _ := io.ReadAll(r.Body)
	s.mu.Lock()
	s.requests = append(s.requests, time.Now())
	n := len(s.requests)
	s.mu.Unlock()
	w := httptest.NewRecorder()
	if s.interfere != nil && s.interfere(n, w, r) {
		if err := r.Context().Err(); err != nil {
			return nil, err
		}
		return w.Result(), nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	text, err := s.read(s, r, body)
	if err != nil || r.Method != http.MethodPost || r.Header.Get("Content-Type") != "application/json" {
		s.t.Errorf("the service refuses %s %s: %v\n%s", r.Method, r.URL.Path, err, body)
	}
	s.messages = append(s.messages, text)
	fmt.Fprint(w, s.success)
	return w.Result(), nil
}

func (s *service) shown() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.messages)
}

func (s *service) requestsWithin(d time.Duration) int {
	return len(slices.DeleteFunc(slices.Clone(s.requests), func(at time.Time) bool { return time.Since(at) >= d }))
}

func newTelegram(t *testing.T) (*service, Target) {
	s := &service{t: t, read: readTelegram, success: `{"ok":true,"result":{}}`}
	return s, Telegram(s, mockURL+"/", botToken, "-100")
}

func readTelegram(s *service, r *http.Request, body []byte) (string, error) {
	var sent struct {
		ChatID    string `json:"chat_id"`
		Text      string `json:"text"`
		ParseMode string `json:"parse_mode"`
	}
	if err := json.Unmarshal(body, &sent); err != nil || sent.ParseMode != "HTML" || r.URL.Path != "/bot"+botToken+"/sendMessage" {
		return "", fmt.Errorf("not a sendMessage in HTML (%w)", err)
	}
	s.chats = append(s.chats, sent.ChatID)
	var text strings.Builder
	for markup := xml.NewDecoder(strings.NewReader(sent.Text)); ; {
		token, err := markup.Token()
		if token == nil && !errors.Is(err, io.EOF) {
			return "", fmt.Errorf("can't parse entities: %w", err)
		}
		if token == nil {
			break
		}
		if tag, ok := token.(xml.StartElement); ok && !slices.Contains([]string{"b", "pre", "code"}, tag.Name.Local) {
			return "", fmt.Errorf("unexpected tag %s", tag.Name.Local)
		}
		if data, ok := token.(xml.CharData); ok {
			text.Write(data)
		}
	}
	if units := len(utf16.Encode([]rune(text.String()))); units == 0 || units > 4096 {
		return "", fmt.Errorf("the text has %d characters", units)
	}
	if s.requestsWithin(time.Second) > 1 && s.interfere == nil || s.requestsWithin(time.Minute) > 20 {
		return "", errors.New("too many requests")
	}
	return text.String(), nil
}

func newSlack(t *testing.T) (*service, Target) {
	s := &service{t: t, read: readSlack, success: "ok"}
	return s, Slack(s, mockURL+hookPath)
}

var slackEntity = regexp.MustCompile(`&(amp|lt|gt);`)

func readSlack(s *service, r *http.Request, body []byte) (string, error) {
	var sent struct{ Text string }
	switch err := json.Unmarshal(body, &sent); {
	case err != nil || sent.Text == "" || r.URL.Path != hookPath:
		return "", fmt.Errorf("invalid_payload (%w)", err)
	case strings.ContainsAny(slackEntity.ReplaceAllString(sent.Text, ""), "&<>"):
		return "", errors.New("a control character is not escaped")
	case len([]rune(sent.Text)) > 4000:
		return "", errors.New("the text is too long")
	case s.requestsWithin(time.Second) > 1:
		return "", errors.New("rate_limited")
	}
	return strings.NewReplacer("&amp;", "&", "&lt;", "<", "&gt;", ">").Replace(sent.Text), nil
}

func newWebhook(t *testing.T) (*service, Target) {
	s := &service{t: t, read: func(_ *service, r *http.Request, body []byte) (string, error) {
		if r.Header.Get("Authorization") != "Bearer hush-hush" || !json.Valid(body) {
			return "", errors.New("no key, or no JSON")
		}
		return string(body), nil
	}}
	return s, Webhook(s, mockURL+hookPath, map[string]string{"authorization": "Bearer hush-hush"})
}

var (
	chatServices = map[string]func(*testing.T) (*service, Target){"telegram": newTelegram, "slack": newSlack}
	httpServices = map[string]func(*testing.T) (*service, Target){"telegram": newTelegram, "slack": newSlack, "webhook": newWebhook}
)
