package daemon

import (
	"context"
	"reflect"

	"github.com/sqsward/sqsward/config"
	"github.com/sqsward/sqsward/internal/aws/target"
	"github.com/sqsward/sqsward/internal/daemon/workconfig"
	"github.com/sqsward/sqsward/internal/problem"
	"github.com/sqsward/sqsward/worker"
)

func (d *Daemon) buildQueues(ctx context.Context) error {
	selected := d.cfg.Selected()
	if len(selected) == 0 {
		return target.ErrNoQueue
	}
	for _, queue := range selected {
		name := target.AddressOf(queue.Queue).Name
		if !hasHandler(queue.Worker) && d.Handlers[name] == nil && d.Configure == nil {
			return d.about(name, errNoHandler)
		}
	}
	targets, err := d.finder.All(ctx)
	if err != nil {
		return err
	}
	for _, t := range targets {
		config, err := d.workerConfig(t)
		if err != nil {
			return d.about(t.Name(), problem.Invalid(err))
		}
		d.Queues = append(d.Queues, &Queue{Queue: t, Config: config})
	}
	return nil
}

func hasHandler(settings config.Worker) bool { return !reflect.ValueOf(settings.Handler).IsZero() }

// workerConfig is what the settings say of a queue, and then what the program says.
func (d *Daemon) workerConfig(t *target.Queue) (worker.Config, error) {
	settings, inGo := t.Settings.Worker, d.Handlers[t.Name()]
	if inGo != nil && hasHandler(settings) {
		d.Warn("the configured handler of %s is not used, as the program has its own", t.Name())
		settings.Handler = config.Handler{}
	}
	builder := workconfig.New(settings, workconfig.Process{
		Environ: d.Environ, Stdout: d.CommandStdout, Stderr: d.CommandStderr, AWS: t.AWS, Log: d.Log,
		Configure: func(c *worker.Config) {
			if inGo != nil {
				c.Handler = inGo
			}
			if d.Configure != nil {
				d.Configure(t.Name(), c)
			}
		},
	})
	d.AtExit(func(context.Context) error { builder.Close(); return nil })
	return builder.Config()
}
