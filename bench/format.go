package main

import (
	"fmt"
	"strconv"
)

// scaled prints x to three figures, in the first of units that makes it less than 1,000.
func scaled(x float64, units ...string) string {
	for ; x >= 999.5 && len(units) > 1; units = units[1:] {
		x /= 1000
	}
	return fmt.Sprintf("%.3g %s", x, units[0])
}

func duration(ns float64) string { return scaled(ns, "ns", "µs", "ms", "s") }

func byteSize(n float64) string { return scaled(n, "B", "KB", "MB", "GB") }

// count prints n with commas between its thousands.
func count(n int) string {
	if n < 1000 {
		return strconv.Itoa(n)
	}
	return fmt.Sprintf("%s,%03d", count(n/1000), n%1000)
}
