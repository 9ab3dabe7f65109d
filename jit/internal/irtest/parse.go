package irtest

import (
	"fmt"
	"iter"
	"math"
	"regexp"
	"strconv"
	"strings"

	"github.com/tycho-lua/tycho/jit/internal/ir"
)

var (
	headerLine = regexp.MustCompile(`^function (\S+)\((\d+)(, \.\.\.)?\)$`)
	blockLine  = regexp.MustCompile(`^b(\d+):( cold)?(?: <-(.*))?$`)
	valueLine  = regexp.MustCompile(`^(?:([vf])(\d+) = )?(\w+)([^\[@{>]*?)(?: \[(-?\d+)\])?(?: @(-?\d+))?(?: \{(.*)\})?(?: ->(.*))?$`)
)

// parsedIDs is how many IDs Parse keeps for named values, so that the values that
// a pass adds print as v100 and up.
const parsedIDs = 100

// Parse reads a Function as ir.Print writes it, for tests whose input is known to
// be well formed; it panics on any other. Values and blocks keep their numbers,
// which must be below 100. Frame states have no Maps, and Envs of equal text are one.
func Parse(text string) *ir.Func {
	lines := strings.Split(strings.TrimSpace(text), "\n")
	header := match(headerLine, lines[0])
	p := parser{f: &ir.Func{Name: header[1], Params: int(integer(header[2])), IsVararg: header[3] != ""}, envs: map[string]*ir.Env{}}
	for i := range parsedIDs {
		p.values[i], p.blocks[i] = p.f.NewValue(ir.Phi, ir.Void, 0), p.f.NewBlock()
	}
	p.f.Blocks = nil
	for _, line := range lines[1:] {
		if m := blockLine.FindStringSubmatch(line); m != nil {
			b := p.blocks[integer(m[1])]
			b.Cold, b.Preds = m[2] != "", p.blockList(m[3])
			p.f.Blocks = append(p.f.Blocks, b)
		} else {
			p.value(p.f.Blocks[len(p.f.Blocks)-1], match(valueLine, line))
		}
	}
	return p.f
}

type parser struct {
	f      *ir.Func
	values [parsedIDs]*ir.Value
	blocks [parsedIDs]*ir.Block
	envs   map[string]*ir.Env
}

func match(pattern *regexp.Regexp, line string) []string {
	m := pattern.FindStringSubmatch(strings.TrimSpace(line))
	if m == nil {
		panic(fmt.Sprintf("cannot parse %q", line))
	}
	return m
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// integer reads a missing number as 0.
func integer(s string) int64 {
	if s == "" {
		return 0
	}
	return must(strconv.ParseInt(s, 10, 64))
}

// named returns the Op or Cond, among all, that prints as name.
func named[T fmt.Stringer](name string, all iter.Seq[T]) T {
	for x := range all {
		if x.String() == name {
			return x
		}
	}
	panic(fmt.Sprintf("unknown name %q", name))
}

func (p *parser) value(b *ir.Block, m []string) {
	v := p.values[integer(m[2])]
	if m[1] == "" {
		v = p.f.NewValue(ir.Jump, ir.Void, 0)
	}
	v.Op, v.Type = named(m[3], ir.Ops), map[string]ir.Type{"v": ir.Word, "f": ir.Float}[m[1]]
	args := m[4]
	if v.Op.Has(ir.Compares) {
		cond := strings.Fields(args)[0]
		v.Cond, args = named(cond, ir.Conds), strings.TrimPrefix(args, " "+cond)
	}
	v.Args, v.Aux, v.Memory = p.valueList(args), integer(m[5]), ir.Version(integer(m[6]))
	if m[7] != "" {
		v.State = &ir.FrameState{Frame: p.env(strings.TrimPrefix(m[7], " |"))}
	}
	b.Append(v)
	b.Succs = p.blockList(m[8])
}

func (p *parser) env(text string) *ir.Env {
	if p.envs[text] == nil {
		values, parent, hasParent := strings.Cut(text, " |")
		p.envs[text] = &ir.Env{Values: p.valueList(values)}
		if hasParent {
			p.envs[text].Parent = p.env(parent)
		}
	}
	return p.envs[text]
}

func (p *parser) blockList(text string) (blocks []*ir.Block) {
	for name := range strings.FieldsSeq(text) {
		blocks = append(blocks, p.blocks[integer(name[1:])])
	}
	return blocks
}

func (p *parser) valueList(text string) (values []*ir.Value) {
	for name := range strings.FieldsSeq(strings.ReplaceAll(text, ",", "")) {
		switch {
		case name == "context":
			values = append(values, p.f.Context())
		case name[0] == 'v' || name[0] == 'f':
			values = append(values, p.values[integer(name[1:])])
		case strings.ContainsAny(name, ".eI"):
			values = append(values, p.f.ConstFloat(math.Float64bits(must(strconv.ParseFloat(name, 64)))))
		default:
			values = append(values, p.f.Const(integer(name)))
		}
	}
	return values
}
