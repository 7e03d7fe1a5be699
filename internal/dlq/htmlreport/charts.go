package htmlreport

import (
	"slices"
	"time"
)

const (
	day        = 24 * time.Hour
	maxColumns = 60
	minColumns = 12
	maxLabels  = 8
)

// arrivals is a stacked column chart, with a series for each colour.
type arrivals struct {
	Per     string
	Top     int // the value at the top of the axis
	Middle  int
	Columns []column
}

type column struct {
	Label    string
	Labelled bool
	Total    int
	Parts    []bar
}

type bar struct {
	Label string
	Count int
	Size  float64 // a percentage of the axis
}

var steps = []struct {
	length time.Duration
	name   string
}{
	{time.Minute, "minute"}, {10 * time.Minute, "10 minutes"}, {time.Hour, "hour"}, {6 * time.Hour, "6 hours"}, {day, "day"}, {7 * day, "week"},
}

func chartArrivals(letters []stamp, colourOf map[string]int, series int, now time.Time) arrivals {
	first := now
	for _, l := range letters {
		if failed := time.Unix(l.failed, 0); !failed.IsZero() && failed.Before(first) {
			first = failed
		}
	}
	step := steps[0]
	for _, step = range steps {
		if now.Sub(first) < (maxColumns-1)*step.length {
			break
		}
	}
	last := now.Truncate(step.length)
	n := min(max(int(last.Sub(first.Truncate(step.length))/step.length)+1, minColumns), maxColumns)
	start := last.Add(-time.Duration(n-1) * step.length)

	chart := arrivals{Per: step.name, Columns: make([]column, n)}
	layout, every := "2 Jan 15:04", (n+maxLabels-1)/maxLabels
	if step.length >= day {
		layout = "2 Jan"
	}
	for i := range chart.Columns {
		at := start.Add(time.Duration(i) * step.length)
		chart.Columns[i] = column{Label: at.UTC().Format(layout), Labelled: i%every == every/2, Parts: make([]bar, series)}
	}
	for _, l := range letters {
		colour, known := colourOf[l.cause.Value()]
		if !known {
			colour = series - 1
		}
		// Another machine's clock may put a failure a little in the future.
		c := &chart.Columns[min(max(int(time.Unix(l.failed, 0).Sub(start)/step.length), 0), n-1)]
		c.Parts[colour].Count++
		c.Total++
		chart.Top = max(chart.Top, c.Total)
	}
	chart.Middle = roundUp((chart.Top + 1) / 2)
	chart.Top = 2 * chart.Middle
	for _, c := range chart.Columns {
		scale(c.Parts, chart.Top)
	}
	return chart
}

// roundUp gives the next number with one significant digit.
func roundUp(n int) int {
	unit := 1
	for n > 10*unit {
		unit *= 10
	}
	return (n + unit - 1) / unit * unit
}

var ageLimits = []time.Duration{time.Hour, 6 * time.Hour, day, 3 * day, 7 * day}

func chartAges(letters []stamp, now time.Time) []bar {
	bars := []bar{{Label: "under 1 hour"}, {Label: "1 to 6 hours"}, {Label: "6 to 24 hours"}, {Label: "1 to 3 days"}, {Label: "3 to 7 days"}, {Label: "over 7 days"}}
	largest := 0
	for _, l := range letters {
		i, _ := slices.BinarySearch(ageLimits, now.Sub(time.Unix(l.sent, 0))+1)
		bars[i].Count++
		largest = max(largest, bars[i].Count)
	}
	scale(bars, largest)
	return bars
}

func scale(bars []bar, top int) {
	for i := range bars {
		bars[i].Size = percent(bars[i].Count, top)
	}
}
