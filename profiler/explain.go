package profiler

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/internal/runtime/vm"
)

// What is worth a reader's attention, as shares of the profile's time.
const (
	hotLine      = 0.05 // is shown even if nothing is wrong with it
	warmLine     = 0.01
	hotFunction  = 0.05
	muchGarbage  = 0.15
	muchBinding  = 0.15
	maxLines     = 10
	leastSampled = 20 * time.Millisecond
)

// Explain stops p, and writes a report for the author of the scripts: which lines took
// the most time, and what kept them slow. The text is for people, and may change
// between versions.
//
// It quotes the lines of each chunk that readFile gives the source of. That gets the
// chunk's name as it was compiled, but without a leading '@', and may be nil. Scripts
// choose the names of what they load, so give os.ReadFile only for trusted ones.
func (p *Profile) Explain(w io.Writer, readFile func(name string) ([]byte, error)) error {
	p.Stop()
	r := report{Profile: p, out: bufio.NewWriter(w), readFile: readFile, sources: map[string][]string{}}
	r.tally()
	r.write()
	return r.out.Flush()
}

type report struct {
	*Profile
	out      *bufio.Writer
	readFile func(string) ([]byte, error)
	sources  map[string][]string

	total, optimized, interpreted, inLibrary, inBindings, collecting time.Duration

	lines     map[line]*lineTime
	functions map[*object.Proto]*functionTime

	toldOfRecursion bool
}

// A lineTime is the time of a line, with that of the Go functions that it calls.
type lineTime struct {
	line
	spent    time.Duration
	inGo     map[string]time.Duration
	bindings map[binding]time.Duration // a part of inGo
	findings []string
}

type functionTime struct {
	spent, optimized, interpreted time.Duration
	explained                     bool // why it was interpreted
}

func (r *report) tally() {
	r.lines, r.functions = map[line]*lineTime{}, map[*object.Proto]*functionTime{}
	for _, s := range r.record.samples {
		stack := r.record.stack(s)
		if len(stack) == 0 {
			continue
		}
		if r.total += s.spent; stack[0].Proto == &vm.CollectorFrame.Proto {
			r.collecting += s.spent // it runs at any safepoint, so the line is not its cause
			continue
		}
		i := slices.IndexFunc(stack, func(c call) bool { return !c.Proto.IsBuiltin })
		l := r.line(lineAt(stack[i].Position))
		f := r.functions[l.proto]
		l.spent += s.spent
		f.spent += s.spent
		switch {
		case i > 0:
			name := functionAt(stack).name
			if use, ok := bindingAt(stack[:i+1]); ok {
				r.inBindings += s.spent
				l.bindings[use] += s.spent
				name = use.name()
			} else {
				r.inLibrary += s.spent
			}
			l.inGo[name] += s.spent
		case stack[0].optimized:
			r.optimized += s.spent
			f.optimized += s.spent
		default:
			r.interpreted += s.spent
			f.interpreted += s.spent
		}
	}
	for at := range r.record.deopts {
		if r.functions[at.proto] != nil {
			r.line(at)
		}
	}
}

func (r *report) line(at line) *lineTime {
	if r.lines[at] == nil {
		r.lines[at] = &lineTime{line: at, inGo: map[string]time.Duration{}, bindings: map[binding]time.Duration{}}
	}
	if r.functions[at.proto] == nil {
		r.functions[at.proto] = new(functionTime)
	}
	return r.lines[at]
}

func (r *report) share(d time.Duration) float64 { return float64(d) / float64(r.total) }

func (r *report) percent(d time.Duration) string {
	if r.share(d) < 0.005 && d > 0 {
		return "<1%"
	}
	return fmt.Sprintf("%.0f%%", 100*r.share(d))
}

func (r *report) write() {
	if r.total < leastSampled {
		fmt.Fprintf(r.out, "Scripts ran for less than %v, which is too short to explain.\n", leastSampled)
		return
	}
	fmt.Fprintf(r.out, "Scripts ran for %v: %s machine code, %s interpreted, %s library, %s Go bindings, %s garbage collection.\n",
		r.total.Round(time.Millisecond), r.percent(r.optimized), r.percent(r.interpreted), r.percent(r.inLibrary), r.percent(r.inBindings), r.percent(r.collecting))
	if !r.optimizes {
		fmt.Fprintln(r.out, "The JIT is off or cannot run on this machine, so all Lua stayed interpreted.")
	}
	if r.share(r.collecting) >= muchGarbage {
		fmt.Fprintln(r.out, "To collect less, make fewer tables, strings and closures, or keep fewer alive.")
	}
	shown := r.choose()
	for _, l := range shown {
		r.writeLine(l)
	}
	switch {
	case slices.ContainsFunc(shown, func(l *lineTime) bool { return len(l.findings) > 0 }):
	case r.share(r.inBindings) >= muchBinding:
		fmt.Fprintf(r.out, "\nGo bindings took %s of the time, spread over many lines.\n", r.percent(r.inBindings))
	case r.optimizes:
		fmt.Fprintln(r.out, "\nNothing was found that held the optimizer back.")
	}
}

// choose returns the lines to show, hottest first, with their findings.
func (r *report) choose() (shown []*lineTime) {
	lines := slices.SortedFunc(maps.Values(r.lines), func(a, b *lineTime) int {
		return cmp.Or(cmp.Compare(b.spent, a.spent), strings.Compare(a.proto.Source.Source, b.proto.Source.Source), a.number-b.number)
	})
	said := map[string]bool{}
	for i, l := range lines {
		if r.optimizes {
			l.findings = r.examine(l)
		}
		l.findings = append(l.findings, r.explainBindings(l)...)
		news := slices.ContainsFunc(l.findings, func(text string) bool { return !said[text] })
		for _, text := range l.findings {
			said[text] = true
		}
		if news || r.share(l.spent) >= hotLine && i < maxLines/2 || i < 3 && r.share(l.spent) >= warmLine {
			if shown = append(shown, l); len(shown) == maxLines {
				break
			}
		}
	}
	return shown
}

func (r *report) writeLine(l *lineTime) {
	f := luaFunction(l.proto)
	where := f.file
	if l.number > 0 {
		where = fmt.Sprintf("%s:%d", where, l.number)
	}
	if f.name != "" {
		where += " in " + f.name
	}
	for name, spent := range l.inGo {
		if 2*spent > l.spent {
			where += ", mostly inside " + name
		}
	}
	fmt.Fprintf(r.out, "\n%4s  %s\n", r.percent(l.spent), printable(where))
	if text := r.quote(l.line); text != "" {
		fmt.Fprintf(r.out, "      | %s\n", printable(text))
	}
	for _, finding := range l.findings {
		fmt.Fprintf(r.out, "      - %s\n", printable(finding))
	}
}

// quote returns the start of a line's source, or "".
func (r *report) quote(at line) string {
	chunk := at.proto.Source.Source
	lines, known := r.sources[chunk]
	if !known {
		text := chunk // as load names a string
		if name, isFile := strings.CutPrefix(chunk, "@"); isFile || strings.HasPrefix(chunk, "=") {
			if text = ""; r.readFile != nil {
				data, _ := r.readFile(name) // a line is still worth showing without its text
				text = string(data)
			}
		}
		lines = strings.Split(strings.NewReplacer("\r\n", "\n", "\n\r", "\n", "\r", "\n").Replace(text), "\n")
		r.sources[chunk] = lines
	}
	if at.number < 1 || at.number > len(lines) {
		return ""
	}
	const maxQuote = 110
	text := []rune(strings.TrimSpace(lines[at.number-1]))
	if len(text) > maxQuote {
		return string(text[:maxQuote]) + "..."
	}
	return string(text)
}

// printable keeps what a script wrote from controlling a terminal.
func printable(text string) string {
	return strings.Map(func(c rune) rune {
		if unicode.IsControl(c) {
			return ' '
		}
		return c
	}, text)
}
