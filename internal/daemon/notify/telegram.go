package notify

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"strconv"
	"strings"
	"time"

	"golang.org/x/time/rate"

	"github.com/sqsward/sqsward/internal/text/termtext"
)

type telegram struct {
	endpoint
	token, chatID string
	lastSent      time.Time
	perMinute     *rate.Limiter
}

// Telegram is a chat, written to by the bot that has token.
func Telegram(transport http.RoundTripper, apiURL, token, chatID string) Target {
	return &telegram{
		endpoint: endpoint{transport: transport, url: strings.TrimRight(apiURL, "/") + "/bot" + token + "/sendMessage"},
		token:    token, chatID: chatID,
		perMinute: rate.NewLimiter(rate.Every(4*time.Second), 5), // a group takes 20 a minute
	}
}

func (*telegram) Name() string { return "telegram" }

func (t *telegram) pace() time.Duration {
	at := time.Now()
	if earliest := t.lastSent.Add(chatGap); earliest.After(at) {
		at = earliest
	}
	return t.perMinute.ReserveN(at, 1).Delay()
}

// telegramLayout puts the details in <pre>, where an @name or a URL stays text.
func telegramLayout(title, details, next string) string {
	text := "<b>" + title + "</b>\n<pre>" + details + "</pre>"
	if next != "" {
		text += "\nNext: <code>" + next + "</code>"
	}
	return text
}

func (t *telegram) send(ctx context.Context, notices []notice) (int, error) {
	text, count := layout(telegramLayout).compose(notices)
	chatID := t.chatID
	err := t.sendText(ctx, text)
	if t.chatID != chatID {
		err = t.sendText(ctx, text)
	}
	return count, err
}

// sendText follows a group that has become a supergroup, by changing chatID.
func (t *telegram) sendText(ctx context.Context, text string) error {
	got, err := t.post(ctx, map[string]any{"chat_id": t.chatID, "text": text, "parse_mode": "HTML"})
	t.lastSent = time.Now()
	if err != nil {
		return err
	}
	var reply struct {
		OK          bool   `json:"ok"`
		Description string `json:"description"`
		Parameters  struct {
			RetryAfter      int32 `json:"retry_after"`
			MigrateToChatID int64 `json:"migrate_to_chat_id"`
		} `json:"parameters"`
	}
	_ = json.Unmarshal(got.body, &reply) // a proxy's error page has only its status to offer
	if id := reply.Parameters.MigrateToChatID; id != 0 {
		t.chatID = strconv.FormatInt(id, 10)
	}
	got.retryAfter = max(got.retryAfter, time.Duration(reply.Parameters.RetryAfter)*time.Second)
	reason := termtext.Truncate(termtext.Line(strings.ReplaceAll(reply.Description, t.token, "[token]")), 200)
	if got.status == http.StatusUnauthorized || got.status == http.StatusNotFound {
		reason = "check notify.telegram.token"
	}
	if err = got.err(reason); err == nil && !reply.OK {
		return errors.New("the response is not from Telegram's Bot API: check notify.telegram.api_url")
	}
	return err
}
