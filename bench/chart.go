package main

import (
	"fmt"
	"html"
	"math"
	"slices"
	"strings"
)

// The chart paints its own background, since a page's theme need not be the system's.
const chartStyle = `<style>
svg { --paper: #fff; --ink: #1f2328; --faint: #59636e; --rule: #e4e8ec; --met: #0969da; --missed: #d1500c }
@media (prefers-color-scheme: dark) {
  svg { --paper: #0d1117; --ink: #f0f6fc; --faint: #9198a1; --rule: #262c36; --met: #58a6ff; --missed: #ffa657 }
}
text { font: 13px system-ui, sans-serif; fill: var(--ink) }
.faint { fill: var(--faint) }
line { stroke: var(--rule) }
.par { stroke: var(--faint) }
circle { fill: var(--met); fill-opacity: .6 }
.missed { fill: none; stroke: var(--missed); stroke-width: 2 }
</style>
<rect width="100%" height="100%" rx="6" fill="var(--paper)"/>
`

// chart draws a dot for each case on a line for its group, at its ratio on a logarithmic scale.
func chart(rows []row) string {
	const width, left, right, top, pitch = 820, 136, 740, 92, 21
	lines := groups(rows)
	low := min(math.Floor(math.Log2(slices.MinFunc(rows, byRatio).ratio())), -1)
	high := max(math.Ceil(math.Log2(slices.MaxFunc(rows, byRatio).ratio())), 1)
	x := func(ratio float64) float64 { return left + (right-left)*(math.Log2(ratio)-low)/(high-low) }
	bottom := top + pitch*len(lines) - pitch/2

	var svg strings.Builder
	draw := func(format string, args ...any) { fmt.Fprintf(&svg, format+"\n", args...) }
	draw(`<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" viewBox="0 0 %[1]d %[2]d" role="img">`, width, bottom+16)
	draw(`<title>Tiercel's ratio to the better peer in %d cases</title>`, len(rows))
	svg.WriteString(chartStyle)
	draw(`<text x="16" y="26" style="font-size: 16px; font-weight: 600">Tiercel's ratio to the better peer</text>`)
	draw(`<text x="16" y="46" class="faint">A dot for each of %d cases. Further right is better; a ring is a case that misses its target.</text>`, len(rows))
	draw(`<text x="%d" y="%d" text-anchor="end" class="faint">mean</text>`, width-16, top-20)
	for power := low; power <= high; power++ {
		ratio, class := math.Exp2(power), ""
		if power == 0 {
			class = ` class="par"`
		}
		draw(`<line x1="%.1f" x2="%.1[1]f" y1="%d" y2="%d"%s/>`, x(ratio), top-12, bottom, class)
		draw(`<text x="%.1f" y="%d" text-anchor="middle" class="faint">%.3g×</text>`, x(ratio), top-20, ratio)
	}
	for i, group := range lines {
		y := top + pitch*i
		draw(`<text x="16" y="%d">%s</text><line x1="%d" x2="%d" y1="%d" y2="%[5]d"/>`, y+4, html.EscapeString(group[0].group()), left, right, y)
		draw(`<text x="%d" y="%d" text-anchor="end">%.2f×</text>`, width-16, y+4, meanRatio(group))
		for _, r := range group {
			class := ""
			if r.misses() {
				class = ` class="missed"`
			}
			draw(`<circle cx="%.1f" cy="%d" r="4.5"%s><title>%s: %.2f×</title></circle>`, x(r.ratio()), y, class, html.EscapeString(r.Name), r.ratio())
		}
	}
	return svg.String() + "</svg>\n"
}
