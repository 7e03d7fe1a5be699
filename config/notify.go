package config

import (
	"maps"
	"regexp"
	"slices"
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
	botTokenPattern   = regexp.MustCompile(`^[\w:-]+$`)
	chatIDPattern     = regexp.MustCompile(`^(-?\d+|@\w+)$`)
	topicARNPattern   = regexp.MustCompile(`^arn:[a-z-]+:sns:[a-z0-9-]+:\d+:[\w-]+$`)
	headerNamePattern = regexp.MustCompile("^[\\w!#$%&'*+.^`|~-]+$")
)

func (t *Telegram) validate() []problem {
	trimSpace(&t.Token, &t.ChatID)
	problems := checkServiceURL("api_url", &t.APIURL, "https://api.telegram.org")
	// A missing token is left to the commands that send, so that an operator can
	// use the workers' file without their secrets.
	if t.Token != "" && !botTokenPattern.MatchString(t.Token) {
		problems = append(problems, problemf("token", "is not a bot token, which looks like 123456:ABC-def"))
	}
	switch {
	case t.ChatID == "" && t.Token != "":
		problems = append(problems, problemf("chat_id", "is missing, though token is set: name the chat to write to"))
	case t.ChatID != "" && !chatIDPattern.MatchString(t.ChatID):
		problems = append(problems, problemf("chat_id", "must be a number such as -1001234567890, or a channel's @name"))
	}
	return problems
}

func (s *Slack) validate() []problem {
	return checkServiceURL("webhook_url", &s.WebhookURL, "https://hooks.slack.com/services/T0/B0/x")
}

func (w *Webhook) validate() []problem {
	problems := checkServiceURL("url", &w.URL, "https://example.com/notices")
	return append(problems, checkServiceHeaders(w.Headers, "url", w.URL)...)
}

func (s *SNS) validate() []problem {
	switch trimSpace(&s.TopicARN); {
	case strings.HasSuffix(s.TopicARN, ".fifo"):
		return []problem{problemf("topic_arn", "is a FIFO topic, which cannot reach people: use a standard one")}
	case s.TopicARN != "" && !topicARNPattern.MatchString(s.TopicARN):
		return []problem{problemf("topic_arn", "must be a topic's ARN, such as arn:aws:sns:us-east-1:123456789012:on-call")}
	}
	return nil
}

// trimSpace takes off the blanks that come with a pasted token or address.
func trimSpace(values ...*string) {
	for _, value := range values {
		*value = strings.TrimSpace(*value)
	}
}

// checkServiceURL does not quote the URL, which may be a secret.
func checkServiceURL(key string, url *string, example string) []problem {
	if trimSpace(url); *url != "" && !isHTTPURL(*url) {
		return []problem{problemf(key, "must be an http or https URL, such as %s", example)}
	}
	return nil
}

func checkServiceHeaders(headers map[string]string, urlKey, url string) []problem {
	if len(headers) > 0 && url == "" {
		return []problem{problemf(urlKey, "is missing, though headers is set")}
	}
	var problems []problem
	for _, name := range slices.Sorted(maps.Keys(headers)) {
		headers[name] = strings.TrimSpace(headers[name])
		if !headerNamePattern.MatchString(name) {
			problems = append(problems, problemf("headers", "has a name that no header can have: use letters, digits and -"))
		} else if strings.ContainsAny(headers[name], "\r\n\x00") {
			problems = append(problems, problemf("headers", "has a line break in the value of %s", name))
		}
	}
	return problems
}
