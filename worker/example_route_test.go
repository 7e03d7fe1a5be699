package worker_test

import (
	"context"
	"fmt"
	"log"

	"github.com/sqsward/sqsward/worker"
	"github.com/sqsward/sqsward/worker/workertest"
)

func ExampleRouteByField() {
	var config worker.Config
	config.Handler, config.Partition = worker.RouteByField("type", map[string]worker.Handler{
		"invoice": worker.JSON(func(_ context.Context, _ *worker.Message, invoice struct{ Cents int }) error {
			fmt.Println("billed", invoice.Cents)
			return nil
		}),
	})
	outcomes, err := workertest.Run(context.Background(), config, workertest.Queue{
		Messages: workertest.Bodies(`{"type": "invoice", "cents": 950}`, `{"type": "refund"}`),
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(outcomes[1].Cause+":", outcomes[1].Failures[0].Error)
	// Output:
	// billed 950
	// unknown-type: the field type is "refund", and there are handlers only for ["invoice"]
}

func ExampleJSONBatch() {
	outcomes, err := workertest.Run(context.Background(), worker.Config{
		Batch: worker.Batching{Size: 3},
		Handler: worker.JSONBatch(func(_ context.Context, items []*worker.BatchItem[int]) error {
			for _, item := range items {
				if item.Body < 0 {
					item.Err = worker.Permanent(worker.WithCause(fmt.Errorf("%d is negative", item.Body), "negative"))
				}
			}
			return nil
		}),
	}, workertest.Queue{Messages: workertest.Bodies("1", "-2", "3")})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(outcomes[0].End, outcomes[1].End, outcomes[1].Cause)
	// Output: succeeded failed negative
}
