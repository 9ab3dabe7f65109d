package profiler

import (
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"github.com/google/pprof/profile"

	"github.com/tycho-lua/tycho/internal/runtime/vm"
)

// WritePprof stops p, and writes it in the format that "go tool pprof" reads.
func (p *Profile) WritePprof(w io.Writer) error {
	p.Stop()
	elapsed := &profile.ValueType{Type: "wall", Unit: "nanoseconds"}
	b := pprofBuilder{
		Profile: &profile.Profile{
			SampleType: []*profile.ValueType{{Type: "samples", Unit: "count"}, elapsed},
			PeriodType: elapsed, Period: int64(vm.SamplePeriod),
			TimeNanos: p.start.UnixNano(), DurationNanos: int64(p.duration),
			// It says that there is no binary in which to look for symbols.
			Mapping: []*profile.Mapping{{ID: 1, HasFunctions: true, HasFilenames: true, HasLineNumbers: true, HasInlineFrames: true}},
		},
		functions: map[function]*profile.Function{}, locations: map[string]*profile.Location{},
	}
	for _, s := range p.record.samples {
		if stack := p.record.stack(s); len(stack) > 0 {
			b.Sample = append(b.Sample, &profile.Sample{Location: b.locationsOf(stack), Value: []int64{s.count, int64(s.spent)}})
		}
	}
	b.nameFunctions()
	return b.Write(w)
}

type pprofBuilder struct {
	*profile.Profile
	functions map[function]*profile.Function
	locations map[string]*profile.Location // by the ids and numbers of their lines
}

// locationsOf returns a location for each frame of the machine, with a line for each
// function in it.
func (b *pprofBuilder) locationsOf(stack []call) (locations []*profile.Location) {
	var lines []profile.Line
	var key []byte
	for i, c := range stack {
		l := profile.Line{Function: b.function(functionAt(stack[i:])), Line: int64(max(c.Line(), 0))}
		lines, key = append(lines, l), fmt.Appendf(key, "%d:%d ", l.Function.ID, l.Line)
		if c.inlined && i < len(stack)-1 {
			continue
		}
		location := b.locations[string(key)]
		if location == nil {
			location = &profile.Location{ID: uint64(len(b.Location) + 1), Mapping: b.Mapping[0], Line: lines}
			b.locations[string(key)], b.Location = location, append(b.Location, location)
		}
		locations, lines, key = append(locations, location), nil, key[:0]
	}
	return locations
}

func (b *pprofBuilder) function(f function) *profile.Function {
	if b.functions[f] == nil {
		b.functions[f] = &profile.Function{ID: uint64(len(b.Function) + 1), Filename: escapeInvalid(f.file), StartLine: int64(f.line)}
		b.Function = append(b.Function, b.functions[f])
	}
	return b.functions[f]
}

// nameFunctions gives each function a name of its own, since pprof adds up those that share one.
func (b *pprofBuilder) nameFunctions() {
	uses := map[string]int{}
	for f := range b.functions {
		uses[f.name]++
	}
	for f, out := range b.functions {
		if out.Name = f.name; f.name == "" || uses[f.name] > 1 {
			out.Name = f.fullName()
		}
		out.Name = escapeInvalid(out.Name)
	}
}

// escapeInvalid writes each byte that is not UTF-8 as \xFF. A Lua name can hold any
// bytes, and protobuf parsers reject a string that is not UTF-8. One replacement
// character for all would give different functions the same name.
func escapeInvalid(text string) string {
	var b strings.Builder
	for text != "" {
		r, size := utf8.DecodeRuneInString(text)
		if r == utf8.RuneError && size == 1 {
			fmt.Fprintf(&b, `\x%02X`, text[0])
		} else {
			b.WriteString(text[:size])
		}
		text = text[size:]
	}
	return b.String()
}
