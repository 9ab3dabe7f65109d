// Package check finds the faults that a script is certain to have with the Go values that
// its host gives it, and writes those values down for an editor.
//
// It is no type system. One walk over the tree, from the outside in, gives each expression
// a value: the tags that it can have, and its Go type if it has one. Most values are
// unknown, and nothing is reported of those. Knowledge starts at the host's globals and a
// rule's input, and passes only through what cannot change it: fields, items, results,
// loops, the parameters of callbacks, and locals that are never assigned.
//
//	for _, u in ipairs(req.users) do   -- req.users is a []*User, so u is a User
//	  local mail = u.emial             -- User has no such field; mail is unknown
//
// A later line can undo what an earlier one relies on, as by defining a global or adding to
// the string library. So the first walk only gathers such facts, and notes whether anything
// looks wrong. If so, a second walk that knows them all reports the faults.
//
// A fault must involve something that the host gave, except in a rule. So a library that
// compares 1 with "1", or tests for another Lua's functions, gets no report.
package check

import (
	"errors"
	"io/fs"
	"strings"

	"github.com/tycho-lua/tycho/internal/bind"
	"github.com/tycho-lua/tycho/internal/bytecode"
	"github.com/tycho-lua/tycho/internal/syntax"
	"github.com/tycho-lua/tycho/lang"
)

// A checker is one walk over one chunk.
type checker struct {
	*Scope
	*facts
	text   string
	arena  *syntax.Arena
	env    *syntax.Variable
	vars   []value     // by index
	locals set[string] // some of their names, in the second walk
	held   value       // for a syntax.Held

	// reporting is set in the second walk. The first only sets suspicious.
	reporting, suspicious bool
	faults                []Fault
	// guardFaults counts those of them that may be withdrawn.
	guardFaults int
	// muted counts the constructs around the walk in which a fault may be meant.
	muted int
	// optional counts those that may keep it from running.
	optional int
	// mayHaveLeft is set after a return or a goto of the function.
	mayHaveLeft bool
	returns     returns

	guards    map[path]guard
	statement int // counts them
}

// facts are what a script does that bears on other parts of it.
type facts struct {
	// assigned and probed have the members that the script sets, and those whose presence it tests.
	assigned, probed set[memberKey]
	// kept has the missing members that it only gives a local name, as in "local bit = bit".
	kept set[memberKey]
	// lookedUp has the names that it gives to rawget.
	lookedUp set[string]
	defined  []string // the first of the globals in assigned
	// changed has what the script may have stored anything in.
	changed set[owner]
	// foreign is set if it runs code that the check cannot see.
	foreign       bool
	setsMetatable bool
	// findsModules is set if require may find modules that the check cannot.
	findsModules bool
	required     set[string]
	notFound     set[string] // of required
	unread       []string    // of required
}

type set[T comparable] map[T]struct{}

func (s set[T]) has(x T) bool {
	_, ok := s[x]
	return ok
}

// add reports whether x is new.
func (s *set[T]) add(x T) bool {
	if s.has(x) {
		return false
	} else if *s == nil {
		*s = set[T]{}
	}
	(*s)[x] = struct{}{}
	return true
}

// window is that of the parser. The walk recurses along a chain such as a+b+c, so at each
// level of nesting it can go as deep as a window is long.
const window = 256

// Check returns the faults of src, whose syntax is valid.
func (sc *Scope) Check(src bytecode.Source) []Fault {
	src.Window = window
	f := &facts{findsModules: sc.searchesPath}
	if c := sc.walk(src, f, false); !c.suspicious {
		return nil
	}
	// A module can define globals for the script. Its own faults are for a check of its own.
	for len(f.unread) > 0 {
		name := f.unread[0]
		f.unread = f.unread[1:]
		if text, err := sc.readModule(name); err == nil {
			sc.walk(bytecode.File(name, text), f, false)
		} else if name != "json" {
			if f.foreign = true; errors.Is(err, fs.ErrNotExist) {
				f.notFound.add(name)
			}
		}
	}
	return sc.walk(src, f, true).keptFaults()
}

func (sc *Scope) readModule(name string) ([]byte, error) {
	name = strings.ReplaceAll(name, ".", "/")
	for _, file := range [...]string{name + ".lua", name + "/init.lua"} {
		if sc.files == nil {
			break
		} else if info, err := fs.Stat(sc.files, file); err != nil || info.IsDir() {
			continue
		} else if info.Size() > bytecode.DefaultMaxSource {
			return nil, errors.ErrUnsupported
		}
		return fs.ReadFile(sc.files, file)
	}
	return nil, fs.ErrNotExist
}

func (sc *Scope) walk(src bytecode.Source, f *facts, reporting bool) *checker {
	c := &checker{Scope: sc, facts: f, text: src.Text, reporting: reporting}
	arena, chunk, err := lang.ParseWhole(src)
	if err != nil {
		f.foreign = true
		return c
	}
	c.arena, c.env = arena, chunk.Upvalues[0].Var
	c.declare(c.env, value{tags: tableTag, namespace: sc.globals})
	if chunk.Params != nil && sc.rule != nil {
		c.declare(chunk.Params, valueOf(sc.rule.input))
		c.returns = sc.rule.returns
	}
	c.block(chunk.Body.First)
	return c
}

// returns says what becomes of the first value that a function returns.
type returns struct {
	isCondition bool
	to          *bind.Param // or nil
}
