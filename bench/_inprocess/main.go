// This is sqsward as a library, with a Go handler and all that the command has
// around it. The benchmark lays it over cmd/sqsward/main.go, so that it is built
// from the product's own go.mod.
package main

import (
	"context"
	"flag"
	"log"
	"os"

	"github.com/sqsward/sqsward/config"
	"github.com/sqsward/sqsward/worker"
	"github.com/sqsward/sqsward/worker/service"
)

// order is what the peers' Go handler decodes too.
type order struct{ ID string }

func main() {
	queue := flag.String("queue", "", "URL of the queue")
	concurrency := flag.String("concurrency", "1", "most handler calls at once")
	flag.String("endpoint-url", "", "unused, because AWS_ENDPOINT_URL names the emulator")
	flag.Parse()

	cfg, err := config.Load(config.Sources{Dir: ".", Env: append(os.Environ(), "SQSWARD_QUEUE="+*queue, "SQSWARD_CONCURRENCY="+*concurrency)})
	if err != nil {
		log.Fatal(err)
	}
	accept := func(context.Context, *worker.Message, order) error { return nil }
	log.Fatal(service.Run(context.Background(), cfg, service.Options{Handler: worker.JSON(accept)}))
}
