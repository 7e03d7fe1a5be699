package failure

import (
	"encoding/json"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Limits on stored text, in bytes.
const (
	MaxCause   = 80
	MaxError   = 1 << 10
	MaxDetail  = 4 << 10
	maxRelease = 128
)

// Bodies shorter than this are too common as plain words to be worth hiding.
const shortestHiddenBody = 8

type rewrite struct {
	pattern *regexp.Regexp
	with    string
}

func applyAll(rewrites []rewrite, text string) string {
	for _, r := range rewrites {
		text = r.pattern.ReplaceAllString(text, r.with)
	}
	return text
}

var quoted = []rewrite{
	{regexp.MustCompile(`"(?:[^"\\]|\\.)*"`), `"*"`},
	{regexp.MustCompile(`(^|\W)'[^']*'`), `$1'*'`},
	{regexp.MustCompile(`[\w.+-]+@[\w.-]+`), "*"},
}

// Unquote takes out of an error's text the values that it most likely has from a message.
func Unquote(text string) string { return applyAll(quoted, text) }

var folds = []rewrite{
	{regexp.MustCompile(`(?i)\b[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}\b`), "#"},
	{regexp.MustCompile(`\w*\d\w*`), "#"},
	{regexp.MustCompile(`#(?:[-.,:/+]#)+`), "#"},
}

var bareStatus = regexp.MustCompile(`^[1-5]\d\d$`)

// Fold makes a cause of an error's text: ids, numbers and quoted values go, so
// that one fault has one cause whatever message it struck.
func Fold(text string) string {
	text, _, _ = strings.Cut(strings.TrimSpace(text), "\n")
	if cause := Tidy(applyAll(folds, Unquote(text))); strings.ContainsFunc(cause, unicode.IsLetter) {
		return cause
	}
	if status := strings.TrimSpace(text); bareStatus.MatchString(status) {
		return "error " + status
	}
	return "error"
}

// Tidy puts a cause on one short line.
func Tidy(cause string) string { return Cap(oneLine(cause), MaxCause) }

// CleanRelease puts a release's name on one short line. A long one, such as an
// image with its digest, keeps its end, where releases differ.
func CleanRelease(release string) string {
	release = oneLine(release)
	if len(release) <= maxRelease {
		return release
	}
	return endOf(release, maxRelease)
}

func oneLine(text string) string {
	return strings.Join(strings.FieldsFunc(strings.ToValidUTF8(text, "\uFFFD"), func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) }), " ")
}

const ellipsis = "…"

// endOf is the last limit bytes of a longer text, marked as cut.
func endOf(text string, limit int) string {
	start := len(text) - limit + len(ellipsis)
	for start < len(text) && !utf8.RuneStart(text[start]) {
		start++
	}
	return ellipsis + text[start:]
}

// Cap cuts text to at most limit bytes of valid UTF-8.
func Cap(text string, limit int) string {
	text = strings.ToValidUTF8(text, "\uFFFD")
	if len(text) <= limit {
		return text
	}
	end := limit - len(ellipsis)
	for !utf8.RuneStart(text[end]) {
		end--
	}
	return text[:end] + ellipsis
}

var secrets = []rewrite{
	{regexp.MustCompile(`(://)[^/\s@"]+@`), "$1[redacted]@"},
	{regexp.MustCompile(`(://[^\s?"]+\?)[^\s"]+`), "$1[redacted]"},
	{regexp.MustCompile(`(?i)\b(bearer |authorization"?\s*[:=]\s*"?basic |x-amz-security-token: ?)[\w.~+/=-]{8,}`), "$1[redacted]"},
	{regexp.MustCompile(`(?i)((?:password|passwd|secret|api[_-]?key|access[_-]?key|token)(?:"\s*:\s*"|=))[^\s"&]+`), "$1[redacted]"},
}

// Redactor takes message bodies and secrets out of a handler's words.
type Redactor struct {
	Patterns []*regexp.Regexp // the user's own, on top of the built-in ones
}

// Clean hides body, should text quote it, and all that looks like a secret.
func (r Redactor) Clean(text string, body []byte) string {
	if text == "" {
		return ""
	}
	text = HideBody(text, body)
	for _, pattern := range r.Patterns {
		text = pattern.ReplaceAllLiteralString(text, "[redacted]")
	}
	return applyAll(secrets, text)
}

// HideBody puts [body] for each echo of a message's body in text.
func HideBody(text string, message []byte) string {
	body := strings.TrimSpace(string(message))
	if len(body) < shortestHiddenBody {
		return text
	}
	text = hideEcho(text, body)
	if !strings.Contains(text, `\`) {
		return text
	}
	// %q and JSON answers escape what they quote, which only lengthens it.
	body = body[:min(len(body), len(text))]
	asJSON, _ := json.Marshal(body) // a string always encodes
	for _, escaped := range []string{strconv.Quote(body), string(asJSON)} {
		text = hideEcho(text, escaped[1:len(escaped)-1])
	}
	return text
}

func hideEcho(text, body string) string {
	text = strings.ReplaceAll(text, body, "[body]")
	// A long echo may have lost its start or its end. What follows it can be the error itself, and stays.
	const sample = 64
	if len(body) <= sample {
		return text
	}
	opening, closing := body[:sample], body[len(body)-sample:]
	if !strings.Contains(text, opening) && !strings.Contains(text, closing) {
		return text
	}
	ofBody := map[string]bool{}
	for line := range strings.Lines(body) {
		ofBody[strings.TrimSpace(line)] = true
	}
	const opened, closed = "\x00<", "\x00>"
	lines := strings.Split(strings.ReplaceAll(strings.ReplaceAll(text, opening, opened), closing, closed), "\n")
	for i, line := range lines {
		before, _, opens := strings.Cut(line, opened)
		trimmed, follows := strings.TrimSpace(line), i > 0 && strings.HasSuffix(lines[i-1], "[body]")
		switch {
		case strings.Contains(before, closed), trimmed != "" && ofBody[trimmed], follows && strings.Contains(body, trimmed):
			lines[i] = "[body]"
		case opens:
			lines[i] = before + "[body]"
		}
	}
	return strings.Join(slices.CompactFunc(lines, func(a, b string) bool { return a == "[body]" && b == a }), "\n")
}
