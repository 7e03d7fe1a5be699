package cli

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"slices"
	"sync"

	"github.com/spf13/cobra"

	"github.com/sqsward/sqsward/internal/daemon/notify"
	"github.com/sqsward/sqsward/internal/text/termtext"
)

func newNotifyCommand(a *app) *cobra.Command {
	test := &cobra.Command{
		Use:   "test",
		Short: "Send a test notice to each target",
		Long:  "Send a test notice to each target that is set under notify. Exits 3 if any does not take it.",
		Example: `  sqsward notify test
  SQSWARD_NOTIFY_WEBHOOK_URL=http://127.0.0.1:8080/notices sqsward notify test --json`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return a.testNotifications(cmd.Context()) },
	}
	a.addJSON(test)
	a.addDryRun(test)
	cmd := &cobra.Command{Use: "notify", Short: "Check the worker's notifications", Example: "  sqsward notify test"}
	cmd.AddCommand(test)
	return cmd
}

// notifyTrial is how one target took a test notice.
type notifyTrial struct {
	Target string `json:"target"`
	Sent   bool   `json:"sent"`
	Error  string `json:"error,omitempty"`
}

func (a *app) testNotifications(ctx context.Context) error {
	if err := a.requireSecrets("notify"); err != nil {
		return err
	}
	targets, err := a.notifyTargets(ctx)
	if err != nil {
		return err
	}
	if len(targets) == 0 {
		return usageErrorf("no target is set: set notify.telegram.token and chat_id, notify.slack.webhook_url, notify.webhook.url or notify.sns.topic_arn")
	}
	source := notify.Source{Queue: addressOf(a.cfg.Queue).Name, Host: noticeHost()}
	trials := make([]notifyTrial, len(targets))
	var sending sync.WaitGroup
	for i, target := range targets {
		if trials[i].Target = target.Name(); a.dryRun {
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
	if err := a.printNotifyTrials(trials); err != nil {
		return err
	}
	if failed := slices.DeleteFunc(trials, func(t notifyTrial) bool { return t.Error == "" }); len(failed) > 0 {
		return troubleErrorf("%s did not take the notice", termtext.Plural(len(failed), "target"))
	}
	return nil
}

func (a *app) printNotifyTrials(trials []notifyTrial) error {
	if a.json {
		return a.printJSON(map[string]any{"dry_run": a.dryRun, "targets": trials})
	}
	for _, trial := range trials {
		outcome := "would be sent a notice"
		if trial.Sent {
			outcome = a.stdout.good.Render("sent")
		} else if trial.Error != "" {
			outcome = a.stdout.bad.Render("failed:") + " " + termtext.Line(trial.Error)
		}
		fmt.Fprintf(a.stdout, "%-9s %s\n", trial.Target, outcome)
	}
	return nil
}

func (a *app) notifyTargets(ctx context.Context) ([]notify.Target, error) {
	var targets []notify.Target
	// Notices are rare, so a kept connection would only go stale.
	settings, transport := a.cfg.Notify, &http.Transport{Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true}
	if t := settings.Telegram; t.ChatID != "" {
		if t.Token == "" {
			return nil, usageErrorf("notify.telegram.token is missing, though chat_id is set: put the one from @BotFather in SQSWARD_NOTIFY_TELEGRAM_TOKEN")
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
		cfg, err := a.awsConfig(ctx)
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

func startNotifier(draining context.Context, r *workRun) error {
	targets, err := r.app.notifyTargets(draining)
	if err != nil || len(targets) == 0 {
		return err
	}
	notifier := notify.New(targets, r.app.cfg.Notify.PermanentRun, r.app.log)
	for _, q := range r.queues {
		q.onEvent(notifier.Watch(notify.Source{Queue: q.name(), Region: q.aws.Region, Host: noticeHost()}))
	}
	r.flushLast(draining, func(running context.Context) {
		select {
		case <-draining.Done():
			notifier.Hurry()
		case <-running.Done():
		}
	}, notifier.Close)
	return nil
}
