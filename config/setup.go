package config

import "time"

// Setup holds the settings of the queues that sqsward setup makes. They have no
// defaults, because only what was asked for may change an existing queue.
type Setup struct {
	MaxReceives  int           `key:"max_receives" min:"1" max:"1000" help:"Receives before SQS dead-letters a message. A new policy gets 5."`
	Visibility   time.Duration `key:"visibility" min:"1s" max:"12h" help:"Visibility timeout: how soon the messages of a crashed worker return. A new queue gets 30s."`
	Retention    time.Duration `key:"retention" min:"1m" max:"14d" help:"How long the source queue keeps a message. A new queue gets 4d."`
	DLQRetention time.Duration `key:"dlq_retention" min:"1m" max:"14d" help:"How long the dead-letter queue keeps a message. It gets 14d unless its retention is already longer than its source's."`
	KMSKey       string        `key:"kms_key" help:"KMS key for both queues: an id, ARN or alias/NAME. A new queue gets SQS's own encryption."`
	ContentDedup bool          `key:"content_dedup" help:"Make a FIFO queue drop a body that it has seen in the last five minutes."`
	Alarms       bool          `key:"alarms" default:"true" help:"Whether setup also applies the alarms."`
}

// Alarms holds the settings of the CloudWatch alarms.
type Alarms struct {
	Topic     string        `key:"topic" help:"SNS topic to notify: an ARN, or a name to create if missing. New alarms get one named after the dead-letter queue."`
	Subscribe []string      `key:"subscribe" secret:"true" help:"Who the alarms notify: an e-mail address, +phone number, https URL, or the ARN of a queue or Lambda function."`
	MaxAge    time.Duration `key:"max_age" min:"1m" max:"14d" help:"How long a message may wait before the queue counts as behind. A new alarm gets 15m."`
	Dashboard bool          `key:"dashboard" default:"true" help:"Whether each queue gets a CloudWatch dashboard."`
}
