package daemon

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/sqsward/sqsward/config"
	"github.com/sqsward/sqsward/internal/aws/target"
	"github.com/sqsward/sqsward/internal/daemon/notify"
	"github.com/sqsward/sqsward/internal/store/history"
)

// Announce tells a queue's notifiers of an operation, if notify.operations asks for that.
func Announce(ctx context.Context, finder target.Finder, cfg *config.Config, queue *target.Queue, entry history.Entry) error {
	if !target.NotifyOf(cfg, queue.Settings).Operations {
		return nil
	}
	c, err := findChannels(ctx, cfg, finder, []config.Queue{queue.Settings})
	if err != nil {
		return err
	}
	failures := make([]error, len(c.targets))
	var sending sync.WaitGroup
	for i, to := range c.targets {
		sending.Go(func() {
			if err := notify.Operation(ctx, to, notify.Source{Queue: entry.Queue, Region: queue.AWS.Region, Host: noticeHost()}, entry); err != nil {
				failures[i] = fmt.Errorf("%s: %w", to.Name(), err)
			}
		})
	}
	sending.Wait()
	return errors.Join(failures...)
}
