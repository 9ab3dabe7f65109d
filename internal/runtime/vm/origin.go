package vm

import (
	"github.com/tycho-lua/tycho/internal/bytecode"
	"github.com/tycho-lua/tycho/internal/runtime/object"
)

// These tell the record of origins what the running instruction of h does. They are
// called only if the State has one.

// noteConstructor notes that NewTable has made t from values.
func (s *State) noteConstructor(h *header, t *object.Table, values []Value) {
	p := h.proto()
	pc, index := p.PC(h.pc), int64(0)
	s.NoteTable(t, p.Source, p.Source.KeyLine(pc, 0))
	for i, constant := range p.Source.Templates[h.instr().D].Keys {
		key := object.Int(index + 1)
		if constant == bytecode.Positional {
			index++
		} else {
			key = p.Constants[constant]
		}
		s.NoteStore(t, key, values[i], p.Source, p.Source.KeyLine(pc, i+1))
	}
}

// noteList notes that SetList has stored values in t.
func (s *State) noteList(h *header, t *object.Table, values []Value) {
	p, in := h.proto(), h.instr()
	for i, v := range values {
		// All open values come from one item, which follows the listed ones.
		line := p.Source.KeyLine(p.PC(h.pc), min(i, int(in.C))+1)
		s.NoteStore(t, object.Int(int64(in.D)+int64(i)), v, p.Source, line)
	}
}

// noteAssignment notes that target[key] is about to be set to v.
func (s *State) noteAssignment(h *header, target, key, v Value) {
	if p := h.proto(); target.Tag == object.TagTable {
		s.NoteStore(target.Table(), key, v, p.Source, p.Source.KeyLine(p.PC(h.pc), 0))
	}
}
