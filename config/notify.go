package config

import (
	"regexp"
	"strings"
)

// Notify says who is told about failures.
type Notify struct {
	Telegram     Telegram `key:"telegram"`
	Slack        Slack    `key:"slack"`
	Webhook      Webhook  `key:"webhook"`
	SNS          SNS      `key:"sns"`
	PermanentRun int      `key:"permanent_run" default:"25" min:"0" help:"How many permanent failures in a row trigger a separate notice; 0 turns that off."`
	Operations   bool     `key:"operations" help:"Announce each replay, discard, import, redrive, pause and resume."`
}

// Telegram is a chat that a bot writes to.
type Telegram struct {
	Token  string `key:"token" secret:"true" help:"Bot token, from @BotFather."`
	ChatID string `key:"chat_id" help:"Chat to write to: a number, or a channel's @name."`
	APIURL string `key:"api_url" default:"https://api.telegram.org" help:"Address of the Bot API."`
}

// Slack is a channel's incoming webhook.
type Slack struct {
	WebhookURL string `key:"webhook_url" secret:"true" help:"Slack incoming webhook."`
}

// Webhook is an endpoint that takes notices as JSON.
type Webhook struct {
	URL     string            `key:"url" secret:"true" help:"URL to POST each notice to, as JSON."`
	Headers map[string]string `key:"headers" secret:"true" help:"Headers for every notice. ${NAME} is read from the environment."`
}

// SNS is a topic that notices are published to.
type SNS struct {
	TopicARN string `key:"topic_arn" help:"Standard SNS topic to publish each notice to."`
}

var (
	botTokenPattern = regexp.MustCompile(`^[\w:-]+$`)
	chatIDPattern   = regexp.MustCompile(`^(-?\d+|@\w+)$`)
	topicARNPattern = regexp.MustCompile(`^arn:[a-z-]+:sns:[a-z0-9-]+:\d+:[\w-]+$`)
)

func (t *Telegram) validate(check checker) {
	check.url("api_url", t.APIURL, "https://api.telegram.org")
	// A missing token is left to the commands that send, so that an operator can
	// use the workers' file without their secrets.
	check.failIf(t.Token != "" && !botTokenPattern.MatchString(t.Token), "token", "is not a bot token, which looks like 123456:ABC-def")
	check.failIf(t.ChatID == "" && t.Token != "", "chat_id", "is missing, though token is set: name the chat to write to")
	check.failIf(t.ChatID != "" && !chatIDPattern.MatchString(t.ChatID), "chat_id", "must be a number such as -1001234567890, or a channel's @name")
}

func (s *Slack) validate(check checker) {
	check.url("webhook_url", s.WebhookURL, "https://hooks.slack.com/services/T0/B0/x")
}

func (w *Webhook) validate(check checker) {
	check.url("url", w.URL, "https://example.com/notices")
	check.failIf(len(w.Headers) > 0 && w.URL == "", "url", "is missing, though headers is set")
	check.headers(w.Headers)
}

func (s *SNS) validate(check checker) {
	fifo := strings.HasSuffix(s.TopicARN, ".fifo")
	check.failIf(fifo, "topic_arn", "is a FIFO topic, which cannot reach people: use a standard one")
	check.failIf(s.TopicARN != "" && !fifo && !topicARNPattern.MatchString(s.TopicARN), "topic_arn", "must be a topic's ARN, such as arn:aws:sns:us-east-1:123456789012:on-call")
}
