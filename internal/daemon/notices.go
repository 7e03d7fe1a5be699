package daemon

import (
	"context"
	"net/http"
	"os"
	"sync"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/sqsward/sqsward/config"
	"github.com/sqsward/sqsward/internal/aws/target"
	"github.com/sqsward/sqsward/internal/daemon/notify"
	"github.com/sqsward/sqsward/internal/problem"
)

// Trial is how one target took a test notice.
type Trial struct {
	Target string `json:"target"`
	Sent   bool   `json:"sent"`
	Error  string `json:"error,omitempty"`
}

func notifyTargets(ctx context.Context, cfg *config.Config, finder target.Finder) ([]notify.Target, error) {
	if err := cfg.RequireSecrets("notify"); err != nil {
		return nil, problem.Invalid(err)
	}
	var targets []notify.Target
	// Notices are rare, so a kept connection would only go stale.
	settings, transport := cfg.Notify, &http.Transport{Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true}
	if t := settings.Telegram; t.ChatID != "" {
		if t.Token == "" {
			return nil, problem.Invalidf("notify.telegram.token is missing, though chat_id is set: put the one from @BotFather in SQSWARD_NOTIFY_TELEGRAM_TOKEN")
		}
		targets = append(targets, notify.Telegram(transport, t.APIURL, t.Token, t.ChatID))
	}
	if url := settings.Slack.WebhookURL; url != "" {
		targets = append(targets, notify.Slack(transport, url))
	}
	if w := settings.Webhook; w.URL != "" {
		targets = append(targets, notify.Webhook(transport, w.URL, w.Headers))
	}
	if topic := settings.SNS.TopicARN; topic != "" {
		cfg, err := finder.AWS(ctx)
		if err != nil {
			return nil, err
		}
		targets = append(targets, notify.SNS(cfg, topic))
	}
	return targets, nil
}

func noticeHost() string {
	host, _ := os.Hostname() // a notice can do without
	return host
}

func startNotifier(draining context.Context, d *Daemon) error {
	targets, err := notifyTargets(draining, d.cfg, d.finder)
	if err != nil || len(targets) == 0 {
		return err
	}
	notifier := notify.New(targets, d.cfg.Notify.PermanentRun, d.Log)
	for _, q := range d.Queues {
		q.OnEvent(notifier.Watch(notify.Source{Queue: q.Name(), Region: q.AWS.Region, Host: noticeHost()}))
	}
	d.flushLast(draining, func(running context.Context) {
		select {
		case <-draining.Done():
			notifier.Hurry()
		case <-running.Done():
		}
	}, notifier.Close)
	return nil
}

// TryNotices sends a test notice to each configured target. Base is as Process.AWS.
func TryNotices(ctx context.Context, cfg *config.Config, base *aws.Config, dryRun bool) ([]Trial, error) {
	targets, err := notifyTargets(ctx, cfg, target.NewFinder(cfg, base))
	if err != nil {
		return nil, err
	}
	if len(targets) == 0 {
		return nil, problem.Invalidf("no target is set: set notify.telegram.token and chat_id, notify.slack.webhook_url, notify.webhook.url or notify.sns.topic_arn")
	}
	source := notify.Source{Queue: target.AddressOf(cfg.Queue).Name, Host: noticeHost()}
	trials := make([]Trial, len(targets))
	var sending sync.WaitGroup
	for i, target := range targets {
		if trials[i].Target = target.Name(); dryRun {
			continue
		}
		sending.Go(func() {
			err := notify.Test(ctx, target, source)
			if trials[i].Sent = err == nil; err != nil {
				trials[i].Error = err.Error()
			}
		})
	}
	sending.Wait()
	return trials, nil
}
