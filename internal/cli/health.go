package cli

import (
	"cmp"
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/sqsward/sqsward/internal/daemon/telemetry/health"
	"github.com/sqsward/sqsward/internal/problem"
)

// healthTimeout is under the five seconds that ECS gives a health check.
const healthTimeout = 4 * time.Second

func newHealthCommand(a *app) *cobra.Command {
	var ready bool
	cmd := &cobra.Command{
		Use:   "health",
		Short: "Ask a running worker whether it is healthy",
		Long: `Ask a running worker whether it is healthy. Use it in an image that has no curl.

A worker is unhealthy when its polling has stalled, and not when its handler is
down: a restart would not help with that. Exits 3 if it is unhealthy, and 1 if
nothing responds.`,
		Example: `  sqsward health --listen 127.0.0.1:9464
  SQSWARD_TELEMETRY_LISTEN=:9464 sqsward health --ready`,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if ready {
				return a.askWorker(cmd.Context(), health.Ready, "ready")
			}
			return a.askWorker(cmd.Context(), health.Healthy, "healthy")
		},
	}
	a.bind(cmd, "listen", "telemetry.listen").Usage = "Address that the worker listens on."
	cmd.Flags().BoolVar(&ready, "ready", false, "Ask instead whether it is taking messages, and if not, why.")
	return a.share(withJSON, cmd)
}

func (a *app) askWorker(ctx context.Context, path, quality string) error {
	if a.cfg.Telemetry.Listen == "" {
		return problem.Invalidf("no address is set: give --listen, or telemetry.listen, to both sqsward work and this command")
	}
	ctx, cancel := context.WithTimeout(ctx, healthTimeout)
	defer cancel()
	report, err := health.Ask(ctx, a.cfg.Telemetry.Listen, path)
	if err != nil {
		return err
	}
	err = a.print(report, func() {
		for _, queue := range report.Queues {
			a.sayf("%s: %s", queue.Queue, cmp.Or(queue.Reason, quality))
		}
	})
	if !report.OK {
		return problem.Troublef("the worker is not %s", quality)
	}
	return err
}
