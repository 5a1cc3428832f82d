package main

import (
	"fmt"
	"image/color"
	"math"
	"slices"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
)

// drawChart draws a bar for each target that is a ratio. The scale is logarithmic, so
// that half as fast and twice as fast are bars of the same length.
func drawChart(path string, results []result) error {
	var names []string
	var met, missed plotter.Values
	var goals plotter.XYs
	for _, r := range slices.Backward(results) {
		for _, v := range r.verdicts() {
			if v.goal == 0 {
				continue
			}
			goals = append(goals, plotter.XY{X: math.Log2(v.goal), Y: float64(len(names))})
			names = append(names, fmt.Sprintf("%s: %s", r.title(), v.measured))
			if met, missed = append(met, 0), append(missed, 0); v.reached {
				met[len(met)-1] = math.Log2(v.ratio)
			} else {
				missed[len(missed)-1] = math.Log2(v.ratio)
			}
		}
	}

	p := plot.New()
	p.X.Label.Text = "Cloister's speed, as a multiple of the other's"
	p.X.Tick.Marker = plot.TickerFunc(func(low, high float64) (ticks []plot.Tick) {
		for x := math.Ceil(low); x <= high; x++ {
			ticks = append(ticks, plot.Tick{Value: x, Label: fmt.Sprintf("%g×", math.Exp2(x))})
		}
		return ticks
	})
	grid := plotter.NewGrid()
	grid.Horizontal.Color, grid.Vertical.Color = nil, color.Gray{Y: 220}
	p.Add(grid)
	for i, values := range []plotter.Values{met, missed} {
		bars := must(plotter.NewBarChart(values, 11))
		bars.Horizontal, bars.LineStyle.Width = true, 0
		bars.Color = []color.RGBA{{0, 114, 178, 255}, {230, 159, 0, 255}}[i]
		p.Add(bars)
		p.Legend.Add([]string{"met", "missed"}[i], bars)
	}
	marks := must(plotter.NewScatter(goals))
	marks.Shape = draw.CircleGlyph{}
	p.Add(marks)
	p.Legend.Add("target", marks)
	p.NominalY(names...)
	p.Y.Max += 0.5 // room for the top label
	return p.Save(900, vg.Length(50+17*len(names)), path)
}
