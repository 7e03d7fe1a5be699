package notify

import (
	"bytes"
	"cmp"
	"context"
	"net/http"
	"regexp"
	"strings"
	"time"
	"unicode/utf8"

	"golang.org/x/time/rate"

	"github.com/sqsward/sqsward/internal/text/termtext"
)

const (
	// maxChatBytes counts markup too, and so is under both Slack's 4,000
	// characters and Telegram's 4,096, however they count them.
	maxChatBytes = 3900
	// chatGap is the rate that both allow in one chat.
	chatGap = time.Second
)

// escapeMarkup is all that Slack and Telegram's HTML need. Without it an error
// that holds <!channel> would wake everyone.
var escapeMarkup = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;").Replace

// chat is a target that takes several notices in one message, at a limited rate.
type chat struct {
	name      string
	layout    layout
	say       func(ctx context.Context, text string) error
	perMinute *rate.Limiter
	lastSent  time.Time
}

func (c *chat) Name() string { return c.name }

// pace is how long the next message must wait.
func (c *chat) pace() time.Duration {
	return c.perMinute.ReserveN(time.Now().Add(max(0, time.Until(c.lastSent.Add(chatGap)))), 1).Delay()
}

func (c *chat) send(ctx context.Context, notices []notice) (int, error) {
	text, count := c.layout.compose(notices)
	err := c.say(ctx, text)
	c.lastSent = time.Now()
	return count, err
}

// slackReason is a refusal such as no_service. Anything longer might quote the URL.
var slackReason = regexp.MustCompile(`^[a-z_]{1,60}$`)

// Slack is a channel's incoming webhook.
func Slack(transport http.RoundTripper, webhookURL string) Target {
	hook := endpoint{transport: transport, url: webhookURL}
	return &chat{name: "slack", layout: plainLayout, perMinute: rate.NewLimiter(rate.Inf, 1), say: func(ctx context.Context, text string) error {
		got, err := hook.post(ctx, map[string]any{"text": text, "mrkdwn": false, "unfurl_links": false, "unfurl_media": false})
		return cmp.Or(err, got.err(string(slackReason.Find(bytes.TrimSpace(got.body)))))
	}}
}

// layout arranges the parts of a notice, which are already escaped.
type layout func(title, details, next string) string

// compose makes one message of as many notices as fit, and says how many.
func (l layout) compose(notices []notice) (string, int) {
	text := l.fit(notices[0])
	for i, n := range notices[1:] {
		longer := text + "\n\n" + l.fit(n)
		if len(longer) > maxChatBytes {
			return text, i + 1
		}
		text = longer
	}
	return text, len(notices)
}

// fit cuts before it escapes, so that it never cuts through markup.
func (l layout) fit(n notice) string {
	details := n.details()
	for keep := utf8.RuneCountInString(details); ; keep = keep * 9 / 10 {
		text := l(escapeMarkup(n.Title), escapeMarkup(termtext.Truncate(details, keep)), escapeMarkup(n.Next))
		if len(text) <= maxChatBytes || keep == 0 {
			return text
		}
	}
}
