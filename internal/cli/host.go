package cli

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"strings"

	"github.com/sqsward/sqsward/internal/daemon/host/ecs"
	"github.com/sqsward/sqsward/internal/daemon/host/spot"
	"github.com/sqsward/sqsward/internal/text/termtext"
)

// hostTransport ignores HTTP_PROXY: no proxy can reach this machine's own services.
func hostTransport() *http.Transport { return &http.Transport{DisableKeepAlives: true} }

func protectTask(draining context.Context, r *workRun) error {
	a := r.app
	settings, agentURI := a.cfg.ECS, a.getenv("ECS_AGENT_URI")
	if !settings.Protection {
		return nil
	}
	if agentURI == "" {
		a.warnf("ecs.protection has no effect, as ECS_AGENT_URI is not set: this is not ECS, or its agent is older than 1.65")
		return nil
	}
	protector := ecs.NewProtector(hostTransport(), agentURI, settings.MaxProtection, a.log)
	for _, q := range r.queues {
		if q.settings.Timeout > settings.MaxProtection {
			a.warnf("a job on %s may run for %s, but is protected for %s at most: raise ecs.max_protection",
				q.name(), termtext.Duration(q.settings.Timeout), termtext.Duration(settings.MaxProtection))
		}
		q.wrapHandler(protector.Wrap)
	}
	r.flushLast(draining, protector.Run, protector.Release)
	return nil
}

func drainOnSpotNotice(_ context.Context, r *workRun) error {
	a := r.app
	settings := a.cfg.Spot
	if !settings.Drain {
		return nil
	}
	if settings.MetadataURL == "" && strings.EqualFold(a.getenv("AWS_EC2_METADATA_DISABLED"), "true") {
		return usageErrorf("spot.drain needs instance metadata, which AWS_EC2_METADATA_DISABLED turns off: unset that, or set spot.metadata_url")
	}
	endpoint := cmp.Or(settings.MetadataURL, a.getenv("AWS_EC2_METADATA_SERVICE_ENDPOINT"))
	watcher := spot.NewWatcher(&http.Client{Transport: hostTransport()}, endpoint, a.log)
	r.alongside(func(running context.Context) {
		if notice, ok := watcher.Await(running); ok {
			r.drain(fmt.Sprintf("Spot notice: EC2 will %s this instance at %s", notice.Action, notice.Time))
		}
	})
	return nil
}
