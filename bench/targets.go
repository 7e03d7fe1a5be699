package main

import (
	"io"
	"math"
	"strconv"
)

// target bounds the median of one of sqsward's figures, from the side that is worse.
type target struct {
	workload string
	figure   figure
	relative bool // to the best peer's median
	bound    float64
}

var targets = []target{
	{"instant", messagesPerSecond, true, 1.2},
	{"instant", cpuPerMessage, true, 0.85},
	{"instant", peakMemory, false, 76}, // 80 MB
	{"tls", messagesPerSecond, true, 1},
	{"steady", shareOfIdeal, false, 0.94},
	{"steady", callsPerMessage, false, 0.2},
	{"fifo", callsPerMessage, false, 1.3},
	{"fifo", cpuPerMessage, false, 300},
	{"bad-first", timeToGood, false, 5},
	{"large", peakMemory, false, 300},
}

func writeTargets(out io.Writer, r *report, _ []row) {
	writeHeader(out, []string{"workload", "figure"}, "target", "measured", "result")
	for _, t := range targets {
		w, col := r.workload(t.workload), columnOf(t.figure)
		value := w.consumer(sqsward).median(t.figure)
		if t.relative {
			value /= w.bestPeer(t.figure).median(t.figure)
			col.label, col.decimals = col.label+" ÷ the best peer's", 2
		}
		scale := math.Pow10(col.decimals)
		value = math.Round(value*scale) / scale // so that the result agrees with what is shown
		side, met := "at most ", value <= t.bound
		if t.figure.higherIsBetter() {
			side, met = "at least ", value >= t.bound
		}
		result := "**missed**"
		if met {
			result = "met"
		}
		writeLine(out, w.Title, col.label, side+strconv.FormatFloat(t.bound, 'f', -1, 64), col.format(value), result)
	}
}
