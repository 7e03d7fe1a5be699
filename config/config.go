// Package config loads and checks sqsward's settings: a flag over an SQSWARD_*
// variable over the file over the default. The file is YAML, JSON, TOML or .env.
//
// The key tag of a field is its name in the file, and docs/reference/keys.md
// describes each. Package worker does not depend on this package.
package config

import (
	"regexp"
	"slices"
	"strings"

	"github.com/sqsward/sqsward/internal/store/storeurl"
)

// Config is every setting, as Load resolved it.
type Config struct {
	Queue       string `key:"queue" help:"Source queue: a name, URL or ARN."`
	DLQ         string `key:"dlq" help:"Dead-letter queue: a name, URL or ARN. By default the source queue's redrive policy names it."`
	Region      string `key:"region" help:"AWS Region. By default AWS_REGION or the profile names it."`
	Profile     string `key:"profile" help:"AWS profile."`
	EndpointURL string `key:"endpoint_url" help:"Server to use in place of AWS, such as http://127.0.0.1:4566."`
	Log         Log    `key:"log"`
	Worker
	// Queues is the list as written. Selected gives the queues to act on.
	Queues    []Queue   `key:"queues" help:"Several queues. An entry takes the top-level value of each worker, alarms and notify key that it leaves out."`
	DLQs      []string  `key:"dlqs" help:"Dead-letter queues that no redrive policy names, such as a Lambda function's or an EventBridge rule's. They are watched and reported on, and never consumed."`
	Setup     Setup     `key:"setup"`
	Alarms    Alarms    `key:"alarms"`
	Store     Store     `key:"store"`
	Notify    Notify    `key:"notify"`
	Telemetry Telemetry `key:"telemetry"`
	Host

	file     string
	settings []Setting
	warnings []string
	unset    faults
}

// Log holds the settings of the log, which goes to standard error.
type Log struct {
	Level  string `key:"level" default:"info" enum:"debug,info,warn,error" help:"Least severe level to log."`
	Format string `key:"format" default:"text" enum:"text,json" help:"Format of log lines."`
}

// Store says where failure records, claims and checkpoints are kept.
type Store struct {
	URL string `key:"url" help:"Where failure records, claims and checkpoints are kept: sqlite:PATH, dynamodb://TABLE or none. By default a SQLite file in your state directory."`
}

func (s *Store) validate(check checker) {
	_, err := storeurl.Parse(s.URL)
	check.failIf(err != nil, "url", "%v", err)
}

// Setting is one resolved key, fit to be shown: secrets are masked.
type Setting struct {
	Key   string `json:"key"`
	Value any    `json:"value"`
	// Origin is a flag, a variable, a file and line, or "default".
	Origin string `json:"origin"`
}

// IsDefault reports whether nothing set the key.
func (s Setting) IsDefault() bool { return s.Origin == fromDefault.String() }

// File is the path of the file that was read, or "" if there was none.
func (c *Config) File() string { return c.file }

// Settings lists each key that has a value, with where the value came from.
func (c *Config) Settings() []Setting { return slices.Clone(c.settings) }

// Warnings lists what looks wrong but did not stop the load.
func (c *Config) Warnings() []string { return slices.Clone(c.warnings) }

// IsSet reports whether a flag, a variable or the file gave key its value.
func (c *Config) IsSet(key string) bool {
	return slices.ContainsFunc(c.settings, func(s Setting) bool { return s.Key == key && !s.IsDefault() })
}

var regionPattern = regexp.MustCompile(`^[a-z0-9-]*$`)

func (c *Config) validate(check checker) {
	check.queue("queue", c.Queue)
	check.queue("dlq", c.DLQ)
	c.checkQueues(check)
	checkSharedLimits(check, c.Queues)
	c.Region = strings.ToLower(c.Region) // AWS would answer any other spelling as if the credentials were wrong
	check.failIf(!regionPattern.MatchString(c.Region), "region", "must be a Region's code, such as eu-west-1")
	check.url("endpoint_url", c.EndpointURL, "http://127.0.0.1:4566")
}
