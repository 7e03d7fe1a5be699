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
// on the queues, so one that cannot be read is a caveat and not an error.
func (c *Client) readRetentions(ctx context.Context, cfg *Config) (caveats []string) {
	read := func(queue string, assumed time.Duration) time.Duration {
		info, err := queueinfo.Find(ctx, c.sqs, queueinfo.Address{Name: queue})
		if err != nil {
			caveats = append(caveats, fmt.Sprintf("assumes that %s keeps messages for %d days, and may not fire in time if that is wrong: %v", queue, assumed/day, awsenv.Explain(err)))
			return assumed
		}
		return info.Retention
	}
	if cfg.DLQRetention == 0 {
		cfg.DLQRetention = read(cfg.DLQ, defaultDLQRetention)
	}
	if cfg.QueueRetention == 0 && cfg.Queue != "" {
		for _, source := range append([]string{cfg.Queue}, cfg.SharedWith...) {
			cfg.QueueRetention = max(cfg.QueueRetention, read(source, defaultRetention))
		}
	}
	return caveats
}
