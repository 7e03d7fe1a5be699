package dlq_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/sqsward/sqsward/config"
	"github.com/sqsward/sqsward/internal/emulator"
	"github.com/sqsward/sqsward/redrive/dlq"
)

func ExampleQueue_List() {
	sqs := emulator.New(emulator.Options{}) // stands in for AWS
	defer sqs.Close()
	if err := sqs.CreateQueue("orders-dlq", nil); err != nil {
		log.Fatal(err)
	}
	if _, err := sqs.Send("orders-dlq", emulator.Message{Body: `{"tenant": "acme"}`}, emulator.Message{Body: `{"tenant": "zenith"}`}); err != nil {
		log.Fatal(err)
	}

	ctx := context.Background()
	cfg, err := config.Load(config.Sources{Env: []string{"SQSWARD_DLQ=orders-dlq", "SQSWARD_STORE_URL=none"}})
	if err != nil {
		log.Fatal(err)
	}
	queue, err := dlq.Open(ctx, cfg, dlq.Options{AWS: new(sqs.AWSConfig())})
	if err != nil {
		log.Fatal(err)
	}

	err = queue.List(ctx, dlq.Selection{Where: `.tenant == "acme"`, Limit: 1}, func(l dlq.Letter) error {
		fmt.Printf("%s: %s\n", l.Body, l.Cause)
		return nil
	})
	if err := errors.Join(err, queue.Close()); err != nil {
		fmt.Println(err)
	}
	// Output: {"tenant": "acme"}: no record
}
