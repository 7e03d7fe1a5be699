package notify

import (
	"strings"
	"time"
	"unicode/utf8"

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
