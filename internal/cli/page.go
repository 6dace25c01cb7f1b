package cli

import (
	"bytes"
	"fmt"
	"regexp"
	"strings"
	"text/tabwriter"
	"unicode"
)

// controlSequence matches the escapes that set colours and move the cursor.
var controlSequence = regexp.MustCompile("\x1b\\[[0-?]*[ -/]*[@-~]")

// sanitize makes text from a job harmless to a terminal. Tabs stay.
func sanitize(text string) string {
	return strings.Map(func(char rune) rune {
		if char != '\t' && (unicode.IsControl(char) || unicode.Is(unicode.Bidi_Control, char)) {
			return unicode.ReplacementChar
		}
		return char
	}, controlSequence.ReplaceAllString(text, ""))
}

// lastDrawn returns what a progress bar, which redraws its line, shows in the end.
func lastDrawn(line string) string {
	line = strings.TrimRight(line, "\r\n")
	return line[strings.LastIndexByte(line, '\r')+1:]
}

// page is text for a terminal. All that is written to it is sanitized, so no
// caller has to know which text came from a job.
type page struct{ columns *tabwriter.Writer }

var trailingSpace = regexp.MustCompile(` +\n`)

// columnGap is the number of spaces between two columns.
const columnGap = 2

// render returns the text of the page that draw fills.
func render(draw func(*page)) []byte {
	var text bytes.Buffer
	p := &page{tabwriter.NewWriter(&text, 0, 0, columnGap, ' ', 0)}
	draw(p)
	_ = p.columns.Flush() // A buffer takes every write.
	return trailingSpace.ReplaceAll(text.Bytes(), []byte("\n"))
}

// flatten keeps text on one line, and in one cell.
var flatten = strings.NewReplacer("\t", " ", "\r\n", " ", "\n", " ", "\r", " ")

// row writes cells that line up with those of the rows next to it.
func (p *page) row(cells ...any) {
	texts := make([]string, len(cells))
	for i, cell := range cells {
		texts[i] = fmt.Sprint(cell)
	}
	p.textRow(texts)
}

// textRow is row for cells that are text already.
func (p *page) textRow(cells []string) {
	clean := make([]string, len(cells))
	for i, cell := range cells {
		clean[i] = sanitize(flatten.Replace(cell))
	}
	_, _ = fmt.Fprintln(p.columns, strings.Join(clean, "\t"))
}

// line writes one line that is no part of a table.
func (p *page) line(format string, args ...any) { p.row(fmt.Sprintf(format, args...)) }

// pageWidth is where prose wraps.
const pageWidth = 100

// prose writes a paragraph with an indent.
func (p *page) prose(indent, text string) {
	line := indent
	for word := range strings.FieldsSeq(text) {
		if line != indent && len(line)+len(word) > pageWidth {
			p.row(line)
			line = indent
		}
		line += word + " "
	}
	p.row(line)
}

// heading starts a section.
func (p *page) heading(text string) {
	p.row()
	p.row(text)
}
