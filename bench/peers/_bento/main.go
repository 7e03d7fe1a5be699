// Bento consumes a queue with github.com/warpstreamlabs/bento, set up by stream.yaml.
package main

import (
	"context"
	_ "embed"
	"flag"
	"fmt"
	"log"
	"os"
	"strconv"

	_ "github.com/warpstreamlabs/bento/internal/impl/aws"
	_ "github.com/warpstreamlabs/bento/public/components/io"
	_ "github.com/warpstreamlabs/bento/public/components/pure"
	"github.com/warpstreamlabs/bento/public/service"
)

//go:embed stream.yaml
var streamYAML string

func main() {
	queue := flag.String("queue", "", "URL of the queue")
	handler := flag.String("http", "", "URL of the handler")
	endpoint := flag.String("endpoint-url", "", "URL of the emulator")
	concurrency := flag.Int("concurrency", 1, "most handler calls at once")
	flag.Parse()

	// One input receives ten messages in a round trip, so there is one for each four slots.
	copies := (*concurrency + 3) / 4
	if os.Getenv("BENCH_SLOW_JOBS") != "" {
		copies = 1 // more would only keep messages waiting in hand
	}
	settings := map[string]any{"QUEUE": *queue, "HANDLER": *handler, "ENDPOINT": *endpoint, "CONCURRENCY": *concurrency, "COPIES": copies, "RATE_LIMIT": "", "BYTES": 1}
	if budget, err := strconv.Atoi(os.Getenv("BENCH_BYTES_PER_SECOND")); err == nil {
		settings["RATE_LIMIT"], settings["BYTES"] = "budget", 4*budget
	}
	builder := service.NewStreamBuilder()
	check(builder.SetYAML(os.Expand(streamYAML, func(name string) string { return fmt.Sprint(settings[name]) })))
	stream, err := builder.Build()
	check(err)
	check(stream.Run(context.Background()))
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
