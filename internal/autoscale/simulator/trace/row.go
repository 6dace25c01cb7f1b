package trace

import (
	"encoding/csv"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
)

// groupedOrDecimal matches a number such as 1.250, whose mark may set off thousands or decimals.
var groupedOrDecimal = regexp.MustCompile(`^[1-9]\d{0,2}[.,]\d{3}$`)

// thousandsSeparators are the comma, the apostrophe and three kinds of space.
const thousandsSeparators = ",' \u00a0\u202f"

// row hands out the cells of one record by column, and keeps the first error.
type row struct {
	reader *csv.Reader
	// columns holds the position of each known column, and width counts all that have a name.
	columns map[string]int
	width   int
	cells   []string
	err     error
}

func (r *row) line() int {
	line, _ := r.reader.FieldPos(0)
	return line
}

// refuse notes what is wrong with a cell. Reading may go on to the end of the row.
func (r *row) refuse(column, format string, args ...any) {
	if r.err == nil {
		r.err = fmt.Errorf("line %d, column %d (%s): %s", r.line(), r.columns[column]+1, column, fmt.Sprintf(format, args...))
	}
}

// cell is empty for a column that the file or the row lacks.
func (r *row) cell(column string) string {
	if i, ok := r.columns[column]; ok && i < len(r.cells) {
		return strings.TrimSpace(r.cells[i])
	}
	return ""
}

func (r *row) text(column string) string {
	text := r.cell(column)
	if text == "" {
		r.refuse(column, "the value is missing")
	} else if len(text) > maxName {
		r.refuse(column, "the value is over the limit of %d bytes", maxName)
	}
	return text
}

// number reads a number from lo to hi. If it refuses the cell, it returns lo.
func (r *row) number(column string, lo, hi float64) float64 {
	text := r.text(column)
	plain := text
	// Spreadsheets separate cells by semicolons where the comma is the decimal mark.
	if r.reader.Comma == ';' {
		plain = strings.Replace(text, ",", ".", 1)
		if groupedOrDecimal.MatchString(text) {
			r.refuse(column, "%q may be thousands or decimals: drop the separator, or add a last decimal 0", text)
		}
	}
	value, err := strconv.ParseFloat(plain, 64)
	switch {
	case err != nil && strings.ContainsAny(text, thousandsSeparators):
		r.refuse(column, "%q is not a plain number: use a point for decimals, and no thousands separator or unit", text)
	case err != nil || math.IsNaN(value):
		r.refuse(column, "%q is not a number", text)
	case value < lo || value > hi:
		r.refuse(column, "%s is not between %.12g and %.12g", text, lo, hi)
	default:
		return value
	}
	return lo
}

func (r *row) whole(column string, lo, hi int64) int64 {
	value := r.number(column, float64(lo), float64(hi))
	if value != math.Trunc(value) {
		r.refuse(column, "%s is not a whole number", r.cell(column))
	}
	return int64(value)
}

// optionalGPUs reads a count of GPUs that may be left out.
func (r *row) optionalGPUs(column string, otherwise int) int {
	if r.cell(column) == "" {
		return otherwise
	}
	return int(r.whole(column, 1, MaxGPUs))
}
