package main

import (
	"bytes"
	"errors"
	"fmt"
	"html"
	"slices"
)

// The chart's measures, in pixels.
const (
	panelsAcross = 3
	panelWidth   = 350
	labelWidth   = 115
	barWidth     = 165
	rowHeight    = 20
	titleHeight  = 42
	margin       = 20
)

// chart draws a row of panels for each workload that has headline figures. Bars start at zero.
func (r *report) chart() ([]byte, error) {
	rows := 0
	for _, w := range r.Workloads {
		rows = max(rows, len(w.Consumers))
	}
	panelHeight := titleHeight + rows*rowHeight + margin

	var panels bytes.Buffer
	count := 0
	for _, w := range slices.Backward(r.Workloads) { // trouble runs last, and is shown first
		for _, col := range columns {
			if slices.Contains(w.headlines, col.figure) {
				fmt.Fprintf(&panels, `<g transform="translate(%d %d)">`+"\n", margin+count%panelsAcross*panelWidth, margin+count/panelsAcross*panelHeight)
				w.drawPanel(&panels, col, count%panelsAcross == 0)
				panels.WriteString("</g>\n")
				count++
			}
		}
	}
	if count == 0 {
		return nil, errors.New("nothing to chart: -svg needs the workload instant or limited")
	}
	width, height := 2*margin+panelsAcross*panelWidth, 3*margin+(count+panelsAcross-1)/panelsAcross*panelHeight
	return fmt.Appendf(nil, `<svg xmlns="http://www.w3.org/2000/svg" width="%[1]d" height="%[2]d" viewBox="0 0 %[1]d %[2]d" role="img" font-family="Helvetica, Arial, sans-serif" font-size="12" fill="#1f2328">
<title>sqsward beside other SQS consumers</title>
<rect width="%[1]d" height="%[2]d" fill="#fff"/>
%[3]s<text x="%[4]d" y="%[5]d" fill="#59636e">Bars are medians; lines span the rounds. bare has no SDK or guarantees, and shows how much the harness can carry.</text>
<text x="%[4]d" y="%[6]d" fill="#59636e">%[7]s</text>
</svg>
`, width, height, panels.Bytes(), margin, height-32, height-14, html.EscapeString(r.Machine+"; "+r.Method+".")), nil
}

func (w workloadResult) drawPanel(out *bytes.Buffer, col column, titled bool) {
	better := "lower"
	if col.figure.higherIsBetter() {
		better = "higher"
	}
	fmt.Fprintf(out, `<text y="12" font-size="13" font-weight="bold">%s (%s is better)</text>`+"\n", col.label, better)
	if titled {
		fmt.Fprintf(out, `<text y="29" fill="#59636e">%s</text>`+"\n", html.EscapeString(w.Title))
	}
	scale := 0.0
	if highest := w.highest(col.figure); highest > 0 {
		scale = barWidth / highest
	}
	for i, c := range w.Consumers {
		y, colour := titleHeight+i*rowHeight, "#9aa4af"
		switch c.Name {
		case sqsward:
			colour = "#0969da"
		case bare:
			colour = "#dde2e7"
		}
		s, measured := c.spread(col.figure)
		value := "no result"
		if measured {
			value = col.format(s.median)
		}
		fmt.Fprintf(out, `<text x="%d" y="%d" text-anchor="end">%s</text>`, labelWidth-8, y+11, c.Name)
		fmt.Fprintf(out, `<rect x="%d" y="%d" width="%.1f" height="14" fill="%s"/>`, labelWidth, y, s.median*scale, colour)
		fmt.Fprintf(out, `<path d="M%.1f %dH%.1f" stroke="#1f2328"/>`, labelWidth+s.low*scale, y+7, labelWidth+s.high*scale)
		fmt.Fprintf(out, `<text x="%.1f" y="%d">%s</text>`+"\n", labelWidth+s.high*scale+5, y+11, value)
	}
}
