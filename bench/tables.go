package main

import (
	"fmt"
	"io"
	"slices"
	"strings"
)

// The commonly quoted prices of a million requests in us-east-1.
const standardDollars, fifoDollars = 0.40, 0.50

var (
	speedFigures = []figure{messagesPerSecond, cpuPerMessage, peakMemory}
	// In the last two scenes the trouble is the handler's limit, which leaves no message unaffected.
	troubleRows = append(
		rowsOf([]figure{deadLetters, shareOfCapacity, wastedCalls, longWait, callsPerMessage}, "brown-out", "one-type", "outage", "deploy", "slow-tenant"),
		rowsOf([]figure{deadLetters, shareOfCapacity, wastedCalls, callsPerMessage}, "budget", "limited")...)
)

var blocks = []block{
	{performancePage, "trouble", troubleRows, sideBySide(careful)},
	{performancePage, "bad", rowsOf([]figure{timeToDLQ, wastedCalls}, "bad-500", "bad-alone", "bad-400"), sideBySide(careful)},
	{performancePage, "speed", slices.Concat(
		[]row{{"steady", []figure{shareOfIdeal, callsPerMessage}}},
		rowsOf(speedFigures, "instant"),
		rowsOf([]figure{messagesPerSecond, cpuPerMessage}, "tls", "in-process"),
		[]row{{"tail", []figure{shareOfIdeal}}, {"idle", []figure{openPolls, loneLatency}}},
	), sideBySide(consumerNames)},
	{performancePage, "scale", rowsOf(
		[]figure{messagesPerSecond, callsPerMessage, cpuPerMessage, peakMemory},
		"buried", "buried-10x", "partitions", "partitions-10x", "concurrency-10x", "fifo", "large", "idempotency",
	), writeAlone},
	{performancePage, "fleet", rowsOf([]figure{smallestShare, largestShare}, "fair-slow", "fair-mixed"), writeAlone},
	{performancePage, "cost", rowsOf(nil, "steady", "fifo"), writeCost},
	{performancePage, "soak", rowsOf([]figure{messagesPerSecond, deadLetters, leftWaiting, peakMemory}, "soak"), writeAlone},
	{"README.md", "headlines", troubleRows, writeHeadlines},
}

func writeLine(out io.Writer, cells ...string) {
	fmt.Fprintf(out, "| %s |\n", strings.Join(cells, " | "))
}

// writeHeader aligns the labels to the left, and the figures to the right.
func writeHeader(out io.Writer, labels []string, figures ...string) {
	writeLine(out, slices.Concat(labels, figures)...)
	fmt.Fprintf(out, "|%s%s\n", strings.Repeat("---|", len(labels)), strings.Repeat("--:|", len(figures)))
}

// sideBySide gives a column to each consumer, and a line to each figure of each workload.
func sideBySide(names []string) func(io.Writer, *report, []row) {
	return func(out io.Writer, r *report, rows []row) {
		writeHeader(out, []string{"workload", "figure"}, names...)
		for _, row := range rows {
			w := r.workload(row.workload)
			title := w.Title
			for _, f := range row.figures {
				cells := []string{title, columnOf(f).label}
				for _, name := range names {
					cells = append(cells, w.consumer(name).cell(columnOf(f)))
				}
				writeLine(out, cells...)
				title = ""
			}
		}
		writeCaption(out, r, rows)
	}
}

func writeHeadlines(out io.Writer, r *report, rows []row) {
	writeByWorkload(out, r, rows, []figure{deadLetters, shareOfCapacity, wastedCalls, longWait}, func(w workloadResult, col column) string {
		if _, measured := w.consumer(sqsward).spread(col.figure); !measured {
			return "–"
		}
		return col.format(w.consumer(sqsward).median(col.figure)) + " / " + col.format(w.bestPeer().median(col.figure))
	})
}

// writeAlone is for rows that all show the same figures.
func writeAlone(out io.Writer, r *report, rows []row) {
	writeByWorkload(out, r, rows, rows[0].figures, func(w workloadResult, col column) string { return w.consumer(sqsward).cell(col) })
}

// writeByWorkload gives a line to each workload, and a column to each figure.
func writeByWorkload(out io.Writer, r *report, rows []row, figures []figure, cell func(workloadResult, column) string) {
	var labels []string
	for _, f := range figures {
		labels = append(labels, columnOf(f).label)
	}
	writeHeader(out, []string{"workload"}, labels...)
	for _, row := range rows {
		w := r.workload(row.workload)
		cells := []string{w.Title}
		for _, f := range figures {
			cells = append(cells, cell(w, columnOf(f)))
		}
		writeLine(out, cells...)
	}
	writeCaption(out, r, rows)
}

func writeCaption(out io.Writer, r *report, rows []row) {
	fmt.Fprintln(out, "\n"+strings.Join(append([]string{"Measured on " + r.Machine + "."}, r.Notes...), " "))
	for _, row := range rows {
		w := r.workload(row.workload)
		for _, note := range w.notes() {
			if len(rows) > 1 {
				note = fmt.Sprintf("In \"%s\", %s", w.Title, note)
			}
			fmt.Fprintf(out, "- %s.\n", note)
		}
	}
}

func writeCost(out io.Writer, r *report, _ []row) {
	writeHeader(out, []string{"consuming"}, "a million messages")
	line := func(label, workload, consumer string, price float64) {
		writeLine(out, label, fmt.Sprintf("$%.2f", price*r.workload(workload).consumer(consumer).median(callsPerMessage)))
	}
	line("sqsward, with a backlog", "steady", sqsward, standardDollars)
	line("a plain SDK loop", "steady", sdkLoop, standardDollars)
	line("sqsward on a busy FIFO queue", "fifo", sqsward, fifoDollars)
}
