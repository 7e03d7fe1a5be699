package main

import (
	"math"
	"slices"
	"strconv"
)

// figure is something measured, by its name in JSON.
type figure string

var (
	messagesPerSecond = define("messages_per_second", "messages a second", 0)
	shareOfIdeal      = define("share_of_ideal", "share of ideal", 2)
	deadLetters       = define("good_dead_letters", "good dead letters", 0)
	shareOfCapacity   = define("share_of_capacity", "share of capacity", 2)
	timeToDLQ         = define("seconds_to_dlq", "seconds to the DLQ", 1)
	wastedCalls       = define("wasted_calls", "wasted calls", 0)
	medianWait        = define("median_wait_seconds", "others' median wait, s", 1)
	longWait          = define("p95_wait_seconds", "others' wait, s", 1)
	timeToEmpty       = define("seconds_to_empty", "seconds to an empty queue", 1)
	callsPerMessage   = define("sqs_calls_per_message", "SQS calls a message", 2)
	cpuPerMessage     = define("cpu_us_per_message", "CPU µs a message", 0)
	peakMemory        = define("peak_memory_mib", "peak MiB", 0)
	openPolls         = define("open_polls", "most open polls", 0)
	loneLatency       = define("send_to_delete_ms", "median ms from send to delete", 0)
	smallestShare     = define("smallest_share", "least work ÷ fair share", 2)
	largestShare      = define("largest_share", "most work ÷ fair share", 2)
	leftWaiting       = define("left_waiting", "left in the queue", 0)
)

type column struct {
	figure   figure
	label    string
	decimals int
}

// columns are in the order in which a run prints them.
var columns []column

func define(f figure, label string, decimals int) figure {
	columns = append(columns, column{f, label, decimals})
	return f
}

func columnOf(f figure) column {
	return columns[slices.IndexFunc(columns, func(c column) bool { return c.figure == f })]
}

func (c column) format(value float64) string {
	if math.IsNaN(value) {
		return "–"
	}
	text := strconv.FormatFloat(value, 'f', c.decimals, 64)
	for i := len(text) - 3; c.decimals == 0 && i > 0; i -= 3 {
		text = text[:i] + "," + text[i:]
	}
	return text
}

// outcome is what one trial measured.
type outcome struct {
	Figures map[figure]float64 `json:"figures"`
	Note    string             `json:"note,omitempty"`
	Samples []sample           `json:"samples,omitempty"`
}

// spread is a figure over the rounds.
type spread struct{ median, low, high float64 }

func (c consumerResult) spread(f figure) (s spread, measured bool) {
	var values []float64
	for _, round := range c.Rounds {
		if value, ok := round.Figures[f]; ok {
			values = append(values, value)
		}
	}
	if len(values) == 0 {
		return spread{}, false
	}
	return spread{median(values), slices.Min(values), slices.Max(values)}, true
}

// median is NaN if f was not measured.
func (c consumerResult) median(f figure) float64 {
	if s, measured := c.spread(f); measured {
		return s.median
	}
	return math.NaN()
}

func median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}
