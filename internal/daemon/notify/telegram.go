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

type bot struct {
	endpoint
	token, chatID string
}

// Telegram is a chat, written to by the bot that has token.
func Telegram(transport http.RoundTripper, apiURL, token, chatID string) Target {
	b := &bot{endpoint{transport: transport, url: strings.TrimRight(apiURL, "/") + "/bot" + token + "/sendMessage"}, token, chatID}
	return &chat{name: "telegram", layout: telegramLayout, say: b.say, perMinute: rate.NewLimiter(rate.Every(4*time.Second), 5)} // a group takes 20 a minute
}

// telegramLayout puts the details in <pre>, where an @name or a URL stays text.
func telegramLayout(title, details, next string) string {
	text := "<b>" + title + "</b>\n<pre>" + details + "</pre>"
	if next != "" {
		text += "\nNext: <code>" + next + "</code>"
	}
	return text
}

// say follows a group that has become a supergroup.
func (b *bot) say(ctx context.Context, text string) error {
	chatID := b.chatID
	if err := b.sendMessage(ctx, text); b.chatID == chatID {
		return err
	}
	return b.sendMessage(ctx, text)
}

func (b *bot) sendMessage(ctx context.Context, text string) error {
	got, err := b.post(ctx, map[string]any{"chat_id": b.chatID, "text": text, "parse_mode": "HTML"})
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
		b.chatID = strconv.FormatInt(id, 10)
	}
	got.retryAfter = max(got.retryAfter, time.Duration(reply.Parameters.RetryAfter)*time.Second)
	reason := termtext.Truncate(termtext.Line(strings.ReplaceAll(reply.Description, b.token, "[token]")), 200)
	if got.status == http.StatusUnauthorized || got.status == http.StatusNotFound {
		reason = "check notify.telegram.token"
	}
	if err = got.err(reason); err == nil && !reply.OK {
		return errors.New("the response is not from Telegram's Bot API: check notify.telegram.api_url")
	}
	return err
}
