package service_test

import (
	"context"
	"fmt"
	"log"
	"log/slog"

	"github.com/sqsward/sqsward/config"
	"github.com/sqsward/sqsward/internal/emulator"
	"github.com/sqsward/sqsward/worker"
	"github.com/sqsward/sqsward/worker/service"
)

func ExampleRun() {
	sqs := emulator.New(emulator.Options{}) // stands in for AWS
	defer sqs.Close()
	if err := sqs.CreateQueue("invoices", nil); err != nil {
		log.Fatal(err)
	}
	if _, err := sqs.Send("invoices", emulator.Message{Body: `{"cents": 950}`}); err != nil {
		log.Fatal(err)
	}

	var own struct {
		Currency string `key:"currency" default:"EUR"`
	}
	// A program would pass os.Environ(), and Dir: "." to find sqsward.yaml.
	cfg, err := config.Load(config.Sources{App: &own, Env: []string{
		"SQSWARD_QUEUE=invoices", "SQSWARD_STORE_URL=none", "SQSWARD_ALLOW_NO_DLQ=true", "SQSWARD_POLL_WAIT=1s", "SQSWARD_APP_CURRENCY=GBP",
	}})
	if err != nil {
		log.Fatal(err)
	}

	ctx, stop := context.WithCancel(context.Background()) // a program would use signal.NotifyContext
	defer stop()
	err = service.Run(ctx, cfg, service.Options{
		Handler: worker.JSON(func(_ context.Context, _ *worker.Message, invoice struct{ Cents int }) error {
			fmt.Println("billed", invoice.Cents, own.Currency)
			stop()
			return nil
		}),
		Logger: slog.New(slog.DiscardHandler),
		AWS:    new(sqs.AWSConfig()),
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output: billed 950 GBP
}
