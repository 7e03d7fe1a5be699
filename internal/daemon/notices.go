package daemon

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"reflect"
	"slices"
	"sync"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/sqsward/sqsward/config"
	"github.com/sqsward/sqsward/internal/aws/queueinfo"
	"github.com/sqsward/sqsward/internal/aws/target"
	"github.com/sqsward/sqsward/internal/daemon/notify"
	"github.com/sqsward/sqsward/internal/problem"
	"github.com/sqsward/sqsward/internal/store/board"
	"github.com/sqsward/sqsward/internal/store/history"
	"github.com/sqsward/sqsward/internal/text/advice"
	"github.com/sqsward/sqsward/worker"
)

// Trial is how one target took a test notice.
type Trial struct {
	Target string `json:"target"`
	Sent   bool   `json:"sent"`
	Error  string `json:"error,omitempty"`
	// Queues are those that the target serves, unless it serves all.
	Queues []string `json:"queues,omitempty"`
}

// channel is a target, and the queues that it serves.
type channel struct {
	notify.Target
	settings any // which tell it from the others
	queues   []string
}

// findChannels gives the targets of all queues, each once.
func findChannels(ctx context.Context, cfg *config.Config, finder target.Finder, queues ...config.Queue) (all []channel, _ error) {
	if err := cfg.RequireSecrets("notify"); err != nil {
		return nil, problem.Invalid(err)
	}
	// Notices are rare, so a kept connection would only go stale.
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true}
	for _, queue := range queues {
		add := func(settings any, t notify.Target) {
			i := slices.IndexFunc(all, func(c channel) bool { return reflect.DeepEqual(c.settings, settings) })
			if i < 0 {
				i, all = len(all), append(all, channel{Target: t, settings: settings})
			}
			all[i].queues = append(all[i].queues, queue.Queue)
		}
		settings := target.NotifyOf(cfg, queue)
		if t := settings.Telegram; t.ChatID != "" {
			if t.Token == "" {
				return nil, problem.Invalidf("notify.telegram.token is missing, though chat_id is set: put the one from @BotFather in SQSWARD_NOTIFY_TELEGRAM_TOKEN")
			}
			add(t, notify.Telegram(transport, t.APIURL, t.Token, t.ChatID))
		}
		if s := settings.Slack; s.WebhookURL != "" {
			add(s, notify.Slack(transport, s.WebhookURL))
		}
		if w := settings.Webhook; w.URL != "" {
			add(w, notify.Webhook(transport, w.URL, w.Headers))
		}
		if s := settings.SNS; s.TopicARN != "" {
			cfg, err := finder.AWS(ctx)
			if err != nil {
				return nil, err
			}
			add(s, notify.SNS(cfg, s.TopicARN))
		}
	}
	return all, nil
}

func noticeHost() string {
	host, _ := os.Hostname() // a notice can do without
	return host
}

func startNotifier(draining context.Context, d *Daemon) error {
	var queues []config.Queue
	for _, q := range d.Queues {
		queues = append(queues, q.Settings)
	}
	channels, err := findChannels(draining, d.cfg, d.finder, queues...)
	if len(channels) == 0 {
		return err
	}
	notifier := notify.New(d.Log)
	for _, q := range d.Queues {
		route := notify.Route{PermanentRun: target.NotifyOf(d.cfg, q.Settings).PermanentRun, Status: func() worker.Status { return q.worker.Status() }}
		for _, c := range channels {
			if slices.Contains(c.queues, q.Settings.Queue) {
				route.Targets = append(route.Targets, c.Target)
			}
		}
		route.Backlog = func(ctx context.Context) int {
			queue, _ := q.Source(ctx) // the notice can do without
			return queue.Depth.Total()
		}
		if q.Config.Store != nil {
			route.Board = board.Of(q.Config.Store, queueinfo.Info{Address: target.AddressOf(q.Config.QueueURL)})
		}
		selector := advice.Queue(q.Name()) + advice.Region(q.AWS.Region)
		q.OnEvent(notifier.Watch(notify.Source{Queue: q.Name(), Region: q.AWS.Region, Host: noticeHost(), Selector: selector}, route))
	}
	d.flushLast(draining, func(running context.Context) {
		notifier.Start()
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
	queues := cfg.Selected()
	if len(queues) == 0 {
		queues = []config.Queue{{}} // the top-level targets need no queue
	}
	channels, err := findChannels(ctx, cfg, target.NewFinder(cfg, base), queues...)
	if err != nil {
		return nil, err
	}
	if len(channels) == 0 {
		return nil, problem.Invalidf("no notification target is set: set notify.telegram.token and chat_id, notify.slack.webhook_url, notify.webhook.url or notify.sns.topic_arn")
	}
	trials := make([]Trial, len(channels))
	var sending sync.WaitGroup
	for i, c := range channels {
		trial, source := &trials[i], notify.Source{Host: noticeHost()}
		trial.Target = c.Name()
		if len(c.queues) == 1 {
			source.Queue = target.AddressOf(c.queues[0]).Name
		}
		if len(c.queues) < len(queues) {
			for _, queue := range c.queues {
				trial.Queues = append(trial.Queues, target.AddressOf(queue).Name)
			}
		}
		if dryRun {
			continue
		}
		sending.Go(func() {
			err := notify.Test(ctx, c.Target, source)
			if trial.Sent = err == nil; err != nil {
				trial.Error = err.Error()
			}
		})
	}
	sending.Wait()
	return trials, nil
}

// Announce tells a queue's notifiers of an operation, if notify.operations asks for that.
func Announce(ctx context.Context, finder target.Finder, cfg *config.Config, queue *target.Queue, entry history.Entry) error {
	if !target.NotifyOf(cfg, queue.Settings).Operations {
		return nil
	}
	channels, err := findChannels(ctx, cfg, finder, queue.Settings)
	failures := make([]error, len(channels))
	var sending sync.WaitGroup
	for i, to := range channels {
		sending.Go(func() {
			if err := notify.Operation(ctx, to.Target, notify.Source{Queue: entry.Queue, Region: queue.AWS.Region, Host: noticeHost()}, entry); err != nil {
				failures[i] = fmt.Errorf("%s: %w", to.Name(), err)
			}
		})
	}
	sending.Wait()
	return errors.Join(append(failures, err)...)
}
