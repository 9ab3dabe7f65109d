package rule

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tycho-lua/tycho/internal/bind"
	"github.com/tycho-lua/tycho/internal/bytecode"
	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/internal/runtime/vm"
	"github.com/tycho-lua/tycho/internal/stdlib/luajson"
	"github.com/tycho-lua/tycho/internal/syntax"
)

// A Condition is one test that a rule has made. tycho.Condition has the contract.
type Condition struct {
	Text         string
	Line, Column int
	Depth        int
	Holds        bool
	Finished     bool
	Operands     []Operand
}

// An Operand has the fields of tycho.Operand, which it converts to.
type Operand struct {
	Text  string `json:"text"`
	Value any    `json:"value"`
	Shown string `json:"shown"`
}

// These keep an explanation small whatever the rule does. Past maxConditions, only the first
// run of each condition is kept.
const maxConditions, maxText, maxShownText, maxShownItems = 1000, 200, 1024, 10

// A Recorder gathers the conditions of one run of its Main.
type Recorder struct {
	// Main takes the input, and then the Function.
	Main       *bytecode.Proto
	Conditions []Condition
	Omitted    int

	source  string
	sites   []site
	blanks  []Condition // by site
	ran     []bool      // by site
	running []runningCondition
}

type runningCondition struct {
	site  int
	index int // in Conditions, or -1
}

// NewRecorder prepares to explain r. isCondition says that only the truth of its result counts.
func (set *Set) NewRecorder(r *Rule, isCondition bool) (*Recorder, error) {
	rec := &Recorder{source: r.Source.Text, sites: set.findSites(r, isCondition)}
	rec.ran = make([]bool, len(rec.sites))
	// The sites are in order, so each is located from the one before.
	from, line, column := syntax.Pos(0), 1, 1
	for _, s := range rec.sites {
		lines, columns := Locate(rec.source[from:], s.From-from)
		if from, line = s.From, line+lines-1; lines > 1 {
			column = 1
		}
		column += columns - 1
		rec.blanks = append(rec.blanks, Condition{Text: rec.text(s.Span), Line: line, Column: column})
	}
	var err error
	rec.Main, err = instrument(r, rec.sites)
	return rec, err
}

// text returns a part of the source as one line.
func (rec *Recorder) text(s syntax.Span) string {
	lines := strings.FieldsFunc(clip(rec.source[s.From:s.To], maxText), func(c rune) bool { return c == '\n' || c == '\r' })
	for i := range lines {
		lines[i] = strings.TrimSpace(lines[i])
	}
	return strings.Join(lines, " ")
}

func clip(text string, n int) string {
	if len(text) <= n {
		return text
	}
	return strings.ToValidUTF8(text[:n], "") + "..."
}

// Function returns the recorder as a Lua function. It gives back the steps that it takes.
func (rec *Recorder) Function(s *vm.State) vm.Value {
	return s.NewHostFunction(nil, &vm.HostFunction{Run: func(s *vm.State) vm.Results {
		before := s.Steps() - 1
		s.Spend(-1)
		values := rec.record(s)
		s.Spend(before - s.Steps())
		return s.Return(s.Args()[values-1:]...)
	}})
}

// record does what its arguments say, and returns the position of the first that it gives back.
func (rec *Recorder) record(s *vm.State) int {
	switch n := int(s.CheckInt(2)); s.CheckInt(1) {
	case startCondition:
		s.Args()[1] = object.Int(int64(rec.start(n)))
		return 2
	case noteOperand:
		// An error that pcall has caught may have left others on top.
		for _, c := range slices.Backward(rec.running) {
			if c.site == n {
				rec.addOperand(s, c, rec.sites[n].operands[s.CheckInt(3)], s.Arg(4))
				break
			}
		}
		return min(4, s.NumArgs()+1)
	default:
		if n < len(rec.running) { // unless coroutines have taken turns
			rec.end(s, rec.running[n], s.Arg(3))
			rec.running = rec.running[:n]
		}
		return 3
	}
}

// start returns the depth of the condition, by which end finds it.
func (rec *Recorder) start(site int) int {
	c, depth := runningCondition{site, -1}, len(rec.running)
	if len(rec.Conditions) < maxConditions || !rec.ran[site] {
		c.index, rec.ran[site] = len(rec.Conditions), true
		rec.Conditions = append(rec.Conditions, rec.blanks[site])
		rec.Conditions[c.index].Depth = depth
	} else {
		rec.Omitted++
	}
	if depth < maxConditions {
		rec.running = append(rec.running, c)
	}
	return depth
}

func (rec *Recorder) end(s *vm.State, c runningCondition, v vm.Value) {
	if c.index < 0 {
		return
	}
	rec.Conditions[c.index].Holds, rec.Conditions[c.index].Finished = v.Truthy(), true
	if site := rec.sites[c.site]; site.isValue || v.Tag > object.TagTrue {
		rec.addOperand(s, c, site.Span, v)
	}
}

func (rec *Recorder) addOperand(s *vm.State, c runningCondition, span syntax.Span, v vm.Value) {
	if c.index < 0 || len(rec.Conditions[c.index].Operands) > len(rec.sites[c.site].operands) {
		return
	}
	o := Operand{Text: rec.text(span), Shown: s.TypeName(v)}
	// An item that cannot be read is no error of the rule's.
	s.Enter(s.Context(), func() { o.Value, o.Shown = describe(s, v, true) })
	rec.Conditions[c.index].Operands = append(rec.Conditions[c.index].Operands, o)
}

// describe returns v as a Go value and as text. It calls no metamethod, as that could have effects.
func describe(s *vm.State, v vm.Value, withItems bool) (x any, shown string) {
	if t, ok := bind.GoValue[time.Time](v); ok {
		return t, t.Format(time.RFC3339Nano)
	} else if address, ok := goAddress(v); ok {
		return address, address.String()
	}
	switch v.Tag {
	case object.TagNil:
		return nil, "nil"
	case object.TagFalse, object.TagTrue:
		return v.Truthy(), strconv.FormatBool(v.Truthy())
	case object.TagInt:
		return v.Int(), string(s.AppendNumber(nil, v))
	case object.TagFloat:
		return v.Float(), string(s.AppendNumber(nil, v))
	case object.TagString:
		text := strings.Clone(clip(v.Str().Text(), maxShownText))
		return text, strconv.Quote(clip(text, maxText))
	}
	if withItems && vm.TypeOf(v) == object.TagTable && (s.RawLen(v) > 0 || isGoList(s, v)) {
		return describeItems(s, v)
	}
	shown = "<" + s.TypeName(v) + ">"
	return shown, shown
}

func isGoList(s *vm.State, v vm.Value) bool {
	c := object.ClassOf(v)
	return c != nil && c.Sequence != object.NoSequence || luajson.IsDocument(v) && luajson.Text(s, v)[0] == '['
}

func describeItems(s *vm.State, list vm.Value) (items []any, shown string) {
	var texts []string
	n := s.RawLen(list)
	items = []any{}
	for i := range min(n, maxShownItems) {
		x, text := describe(s, s.RawGet(list, object.Int(i+1)), false)
		items, texts = append(items, x), append(texts, text)
	}
	if n > maxShownItems {
		texts = append(texts, fmt.Sprintf("and %d more", n-maxShownItems))
	}
	return items, "{" + strings.Join(texts, ", ") + "}"
}
