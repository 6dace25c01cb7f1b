// Package example holds a small made-up workload, with a background load.
package example

import "embed"

// Files are workload.csv, throughput.csv and background.csv.
//
//go:embed *.csv
var Files embed.FS
