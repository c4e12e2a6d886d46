package main

import (
	"bytes"
	"cmp"
	"fmt"
	"html"
	"slices"
)

// The chart has a panel for each row, with the sink's on the left and the real broker's on the right.
const (
	margin      = 16
	lineHeight  = 20
	barHeight   = 14
	labelWidth  = 104
	longestBar  = 230
	panelWidth  = 420
	panelHeight = 7 * lineHeight
	panelsTop   = margin + 2*lineHeight
)

type bar struct {
	field field
	color string
}

func barsOf(r row) []bar {
	const peer = "#8c959f"
	bars := []bar{{only(liftoff), "#0969da"}, {only(officialGo), peer}, {only(java), peer}, {only(javaBatching), peer}}
	if r.server == realBroker { // A sink's ceiling is no target, and would dwarf the rest.
		bars = append(bars, bar{field{"ceiling", ceilings.entrants}, "#d0d7de"})
	}
	return bars
}

// byWork puts the panels of both columns in one order.
func byWork(a, b result) int {
	return cmp.Or(b.work.InFlight-a.work.InFlight, len(b.work.Bodies[0])-len(a.work.Bodies[0]))
}

// drawChart returns an SVG image of the rates in the charted rows.
func drawChart(results []result) []byte {
	var panels bytes.Buffer
	var drawn [2]int // in each column
	for _, r := range slices.SortedFunc(slices.Values(results), byWork) {
		if !r.charted {
			continue
		}
		column := 0
		if r.server == realBroker {
			column = 1
		}
		fmt.Fprintf(&panels, `<g transform="translate(%d %d)">`+"\n", margin+column*panelWidth, panelsTop+drawn[column]*panelHeight)
		drawPanel(&panels, r)
		panels.WriteString("</g>\n")
		drawn[column]++
	}
	return fmt.Appendf(nil, `<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" font-family="sans-serif" font-size="13" fill="#1f2328">
<rect width="100%%" height="100%%" fill="#fff"/>
<text x="%d" y="%d" font-size="15">Acknowledged messages a second. Each panel has its own scale.</text>
%s</svg>
`, 2*margin+2*panelWidth, panelsTop+max(drawn[0], drawn[1])*panelHeight, margin, margin+barHeight, &panels)
}

func drawPanel(out *bytes.Buffer, r result) {
	fmt.Fprintf(out, `<text y="%d" font-weight="bold">%s</text>`+"\n", barHeight-2, html.EscapeString(r.name))
	var fastest float64
	for _, b := range barsOf(r.row) {
		value, _ := r.best(b.field, rate)
		fastest = max(fastest, value)
	}
	y := 0
	for _, b := range barsOf(r.row) {
		value, complete := r.best(b.field, rate)
		if !complete {
			continue
		}
		y += lineHeight
		length, baseline := max(1, longestBar*value/fastest), y+barHeight-2
		fmt.Fprintf(out, `<text y="%d">%s</text>`, baseline, html.EscapeString(b.field.name))
		fmt.Fprintf(out, `<rect x="%d" y="%d" width="%.1f" height="%d" fill="%s"/>`, labelWidth, y, length, barHeight, b.color)
		fmt.Fprintf(out, `<text x="%.1f" y="%d">%s</text>`+"\n", labelWidth+length+6, baseline, figure(value))
	}
}
