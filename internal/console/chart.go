package console

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/sqsward/sqsward/internal/ops"
	"github.com/sqsward/sqsward/internal/text/termtext"
)

// Charts are SVG in a box of this size, which the stylesheet stretches.
const chartWidth, chartHeight = 600.0, 100.0

// chart has lines or bars.
type chart struct {
	Label    string // for those who cannot see it
	Top      int    // the value at the top edge
	From, To string
	Lines    []line
	Bars     []bar
}

type line struct {
	Name, Class string
	Last        int
	Path, Area  string
}

type bar struct {
	Class, Title        string
	X, Y, Width, Height float64
}

// Middle is the value half way up.
func (c chart) Middle() int { return c.Top / 2 }

// sample is up to three figures at one time.
type sample struct {
	at     time.Time
	values [3]int
}

// record keeps a long series short by dropping every other old sample.
func record(samples []sample, next sample) []sample {
	const most = 600
	if len(samples) < most {
		return append(samples, next)
	}
	var thinned []sample
	for i, s := range samples {
		if i%2 == 0 || i >= most/2 {
			thinned = append(thinned, s)
		}
	}
	return append(thinned, next)
}

// roundTop is a round, even number that is at least n.
func roundTop(n int) int {
	for scale := 1; ; scale *= 10 {
		for _, step := range []int{2, 3, 4, 5, 6, 8, 10} {
			if n <= step*scale && step*scale%2 == 0 {
				return step * scale
			}
		}
	}
}

// lineChart draws a line for each value that has a name. It breaks where no
// sample was taken for longer than gap, if that is set.
func lineChart(samples []sample, gap time.Duration, least int, lines [3]line) chart {
	if len(samples) == 0 {
		return chart{}
	}
	first, last := samples[0], samples[len(samples)-1]
	c := chart{Top: least, From: first.at.UTC().Format(time.TimeOnly), To: last.at.UTC().Format(time.TimeOnly) + " UTC"}
	for i, l := range lines {
		for _, s := range samples {
			if l.Name != "" {
				c.Top = max(c.Top, s.values[i])
			}
		}
	}
	c.Top = roundTop(c.Top)
	if len(samples) == 1 {
		last.at = last.at.Add(time.Second)
		samples = []sample{first, last}
	}
	var labels []string
	for i, l := range lines {
		if l.Name == "" {
			continue
		}
		var path, area strings.Builder
		for n, s := range samples {
			x := chartWidth * float64(s.at.Sub(first.at)) / float64(max(last.at.Sub(first.at), 1))
			point := fmt.Sprintf("%.1f %.1f", x, chartHeight-chartHeight*float64(s.values[i])/float64(c.Top))
			if n > 0 && (gap == 0 || s.at.Sub(samples[n-1].at) <= gap) {
				path.WriteString("L" + point)
				area.WriteString("L" + point)
				continue
			}
			if n > 0 {
				fmt.Fprintf(&area, "V%gZ", chartHeight)
			}
			path.WriteString("M" + point)
			fmt.Fprintf(&area, "M%.1f %gL%s", x, chartHeight, point)
		}
		l.Last, l.Path, l.Area = last.values[i], path.String(), fmt.Sprintf("%sV%gZ", &area, chartHeight)
		c.Lines = append(c.Lines, l)
		labels = append(labels, fmt.Sprintf("%s from %s to %s", l.Name, termtext.Count(first.values[i]), termtext.Count(l.Last)))
	}
	c.Label = strings.Join(labels, "; ")
	return c
}

// palette gives the largest causes a colour each, and the rest one together.
type palette []string

func paletteOf(causes []*ops.Tally) (p palette) {
	const colours = 5
	for _, cause := range causes[:min(len(causes), colours)] {
		p = append(p, cause.Name)
	}
	return p
}

// Class is the stylesheet's name for a cause's colour.
func (p palette) Class(cause string) string { return fmt.Sprint("c", slices.Index(p, cause)+1) }

func arrivalsChart(s *ops.Snapshot, colours palette) chart {
	const periods = 60
	arrivals, layout := s.Arrivals(periods), time.TimeOnly
	if arrivals.Period >= 15*time.Minute {
		layout = "Jan 2 15:04"
	} else if arrivals.Period >= time.Minute {
		layout = "15:04"
	}
	c := chart{Label: "Dead letters in each " + termtext.Duration(arrivals.Period), From: arrivals.Start.Format(layout), To: s.Time.Format(layout) + " UTC"}
	totals := make([]int, periods)
	for i, counts := range arrivals.Counts {
		for _, n := range counts {
			totals[i] += n
		}
	}
	c.Top = roundTop(slices.Max(totals))
	const width = chartWidth / periods
	for i, counts := range arrivals.Counts {
		below, start := 0, arrivals.Start.Add(time.Duration(i)*arrivals.Period).Format(layout)
		stack := func(name, class string, n int) {
			if n == 0 {
				return
			}
			below += n
			scale := chartHeight / float64(c.Top)
			title := fmt.Sprintf("%s: %s of %s", start, termtext.Count(n), termtext.Line(name))
			c.Bars = append(c.Bars, bar{class, title, float64(i)*width + 1, chartHeight - scale*float64(below), width - 2, scale * float64(n)})
		}
		for _, cause := range colours {
			stack(cause, colours.Class(cause), counts[cause])
		}
		stack("other causes", "c0", totals[i]-below)
	}
	return c
}
