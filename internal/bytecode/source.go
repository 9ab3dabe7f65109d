package bytecode

import (
	"cmp"
	"slices"
	"strings"
)

// Signature starts every binary chunk. Its first byte tells one from text.
const Signature = "\x1bLua"

// A Source is the text of a chunk.
type Source struct {
	Name string // as for Proto.Source
	Text string
	// Version is that of the Lua in which Text is written.
	Version Version
	// Meter, if set, hears of about how many bytes compiling takes, as
	// the compiler goes. It stops the compiler by panicking.
	Meter func(bytes int)
	// Window, if set, replaces that of syntax.Arena, so that a test can have all packed.
	Window int
	// Params, if there are any, are the parameters that the chunk has in place of "...".
	Params []string
	// Expression says that the text is one expression, which the chunk returns.
	Expression bool

	// Without this a host could pass a struct of the same fields to compile.Chunk.
	_ struct{}
}

// File returns the Source of a file that a host has read. A name that starts with
// '=' is a label.
func File(name string, text []byte) Source {
	if !strings.HasPrefix(name, "=") {
		name = "@" + name
	}
	return Source{Name: name, Text: string(text)}.AsFile()
}

// MaxSource is the length of the longest text that can be compiled, as positions and
// lines are 32 bits. DefaultMaxSource is that of the longest file that an Engine takes
// unless its host says otherwise.
const MaxSource, DefaultMaxSource = 2047 << 20, 32 << 20

// AsFile drops what Lua ignores at the start of a file: a UTF-8 byte order mark,
// and a first line that starts with '#'. Lines keep their numbers. A binary chunk
// may follow that line, and then the result starts with it.
func (s Source) AsFile() Source {
	s.Text = strings.TrimPrefix(s.Text, "\xef\xbb\xbf")
	if strings.HasPrefix(s.Text, "#") {
		switch end := strings.IndexByte(s.Text, '\n'); {
		case end < 0:
			s.Text = ""
		case strings.HasPrefix(s.Text[end+1:], Signature[:1]):
			s.Text = s.Text[end+1:]
		default:
			s.Text = s.Text[end:]
		}
	}
	return s
}

// ShortSource returns a chunk name as messages show it, in at most 59 bytes.
func ShortSource(source string) string {
	const limit, dots, maxPath = 59, "...", 2048
	if !strings.HasPrefix(source, "@") {
		source = source[:min(len(source), limit+1)] // the rest cannot show
	} else if len(source) > 2*maxPath {
		source = "@" + source[len(source)-maxPath:]
	}
	source, _, _ = strings.Cut(source, "\x00")
	if label, ok := strings.CutPrefix(source, "="); ok {
		return label[:min(len(label), limit)]
	}
	if file, ok := strings.CutPrefix(source, "@"); ok {
		if len(file) > limit {
			return dots + file[len(file)-(limit-len(dots)):]
		}
		return file
	}
	const room = limit - len(`[string "..."]`)
	line, _, more := strings.Cut(source, "\n")
	if more || len(line) >= room {
		line = line[:min(len(line), room)] + dots
	}
	return `[string "` + line + `"]`
}

// Line returns the source line of the instruction at pc, or -1 if p is stripped.
func (p *Proto) Line(pc PC) int {
	if pc < 0 || int(pc) >= len(p.Lines) {
		return -1
	}
	return int(p.Lines[pc])
}

// KeyLine returns the line on which an item of the instruction at pc starts, as the
// type KeyLine counts them, or -1 if p is stripped.
func (p *Proto) KeyLine(pc PC, item int) int {
	if i, found := slices.BinarySearchFunc(p.KeyLines, item, func(k KeyLine, item int) int {
		return cmp.Or(cmp.Compare(k.PC, pc), cmp.Compare(int(k.Item), item))
	}); found {
		return int(p.KeyLines[i].Line)
	}
	return p.Line(pc)
}

// OperandName returns what the source calls the value that the instruction at pc
// finds in r.
func (p *Proto) OperandName(pc PC, r Reg) (kind NameKind, name string, ok bool) {
	if i, found := slices.BinarySearchFunc(p.Operands, OperandName{PC: pc, Reg: r}, compareOperands); found {
		return p.Operands[i].Kind, p.Operands[i].Name, true
	}
	for i := range p.Variables {
		v := &p.Variables[i]
		if v.Start > pc {
			break
		}
		if v.Reg == r && v.Kind == Local && v.InScope(pc) && v.Name != "" {
			return LocalName, v.Name, true
		}
	}
	return 0, "", false
}

func compareOperands(a, b OperandName) int {
	return cmp.Or(cmp.Compare(a.PC, b.PC), cmp.Compare(a.Reg, b.Reg))
}
