package config

import "time"

// Alarms holds the settings of the CloudWatch alarms.
type Alarms struct {
	Topic     string        `key:"topic" help:"SNS topic to notify: an ARN, or a name to create if missing. New alarms get one named after the dead-letter queue."`
	Subscribe []string      `key:"subscribe" secret:"true" help:"Who the alarms notify: an e-mail address, +phone number, https URL, or the ARN of a queue or Lambda function."`
	MaxAge    time.Duration `key:"max_age" min:"1m" max:"14d" help:"How long a message may wait before the queue counts as behind. A new alarm gets 15m."`
	Dashboard bool          `key:"dashboard" default:"true" help:"Whether each queue gets a CloudWatch dashboard."`
}
