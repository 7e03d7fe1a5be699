package alarms

import (
	"context"
	"fmt"
	"time"

	"github.com/sqsward/sqsward/internal/aws/awsenv"
	"github.com/sqsward/sqsward/internal/aws/queueinfo"
)

// readRetentions fills in the retentions that cfg leaves out, as an alarm that
// waits longer than SQS keeps a message cannot fire. A caller may have no rights
// on the queues, so one that cannot be read is a caveat and not an error. It is
// taken to have SQS's default, as an early warning does less harm than none.
func (c *Client) readRetentions(ctx context.Context, cfg *Config) (caveats []string) {
	read := func(queue string) time.Duration {
		info, err := queueinfo.Find(ctx, c.sqs, queueinfo.Address{Name: queue})
		if err != nil {
			caveats = append(caveats, fmt.Sprintf("assumes that %s keeps messages for %d days, and may fire too early or too late if that is wrong: %v", queue, defaultRetention/day, awsenv.Explain(err)))
			return defaultRetention
		}
		return info.Retention
	}
	if cfg.DLQRetention == 0 {
		cfg.DLQRetention = read(cfg.DLQ)
	}
	if cfg.QueueRetention == 0 && cfg.Queue != "" {
		for _, source := range append([]string{cfg.Queue}, cfg.SharedWith...) {
			cfg.QueueRetention = max(cfg.QueueRetention, read(source))
		}
	}
	return caveats
}
