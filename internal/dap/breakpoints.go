package dap

import (
	"errors"
	"fmt"
	"os"
	"strings"

	protocol "github.com/google/go-dap"

	"github.com/tycho-lua/tycho/compile"
	"github.com/tycho-lua/tycho/internal/bytecode"
	"github.com/tycho-lua/tycho/internal/debugger"
	"github.com/tycho-lua/tycho/internal/runtime/stackmap"
	"github.com/tycho-lua/tycho/lang"
)

var (
	errNoLine      = errors.New("there is no such line")
	errOtherSystem = errors.New(`the host runs on another kind of system: attach with "cwd" set to the editor's directory of the scripts`)
)

func (c *session) setBreakpoints(args protocol.SetBreakpointsArguments) (protocol.ResponseMessage, error) {
	if args.Source.Path == "" {
		return nil, errors.New("a source with breakpoints needs a path")
	}
	path, err := c.parseSourcePath(args.Source.Path)
	if err != nil {
		return nil, err
	}
	if args.Breakpoints == nil {
		for _, line := range args.Lines {
			args.Breakpoints = append(args.Breakpoints, protocol.SourceBreakpoint{Line: line})
		}
	}
	file, resolve := path.identity(), lineResolver(path)
	// Chunks are looked for under the root, so none will have a path of the other kind.
	if c.attached && !path.isNative() && c.settings.files.root.isNative() {
		resolve = func(int) (int, error) { return 0, errOtherSystem }
	}
	set, results := debugger.Breakpoints{}, []protocol.Breakpoint{}
	for _, b := range args.Breakpoints {
		line, err := b.Line+c.lineOffset(), errNoLine
		if line > 0 {
			line, err = resolve(line)
		}
		var trigger *debugger.Trigger
		if err == nil {
			trigger, err = debugger.NewTrigger(strings.TrimSpace(b.Condition), b.HitCondition, b.LogMessage)
		}
		if err != nil {
			results = append(results, protocol.Breakpoint{Id: c.newID(), Message: err.Error()})
			continue
		}
		set[line] = append(set[line], trigger) // several may have moved to one line
		results = append(results, protocol.Breakpoint{Id: c.newID(), Verified: true, Line: line - c.lineOffset()})
	}
	settings := &c.settings
	settings.change(func() {
		if settings.breakpoints == nil {
			settings.breakpoints = map[string]debugger.Breakpoints{}
		}
		settings.breakpoints[file] = set
	}, func(d *debugger.Debugger) { d.SetBreakpoints(file, set) })
	return &protocol.SetBreakpointsResponse{Body: protocol.SetBreakpointsResponseBody{Breakpoints: results}}, nil
}

// logPoint shows the message of a log point, from the goroutine of its script.
func (c *session) logPoint(files *files, at stackmap.Position, message string) {
	body := protocol.OutputEventBody{Category: "console", Output: strings.ToValidUTF8(message, "\uFFFD") + "\n"}
	if path, isFile := files.path(at.Proto.Source.Source); isFile {
		body.Source, body.Line = &protocol.Source{Name: path.base(), Path: c.formatSourcePath(path)}, at.Line()-c.lineOffset()
	}
	c.event("output", &protocol.OutputEvent{Body: body})
}

// lineResolver returns a function that moves a line to the next that has code in the file.
// Without the file, it accepts any line.
func lineResolver(path filePath) func(line int) (int, error) {
	var text []byte
	name := path.String()
	if path.isNative() {
		if info, err := os.Stat(name); err == nil && info.Mode().IsRegular() && info.Size() <= bytecode.DefaultMaxSource {
			text, _ = os.ReadFile(name)
		}
	}
	source := bytecode.Source{Name: "@" + name, Text: string(text)}.AsFile()
	if text == nil || strings.HasPrefix(source.Text, bytecode.Signature) {
		return func(line int) (int, error) { return line, nil }
	}
	main, err := compile.Chunk(source)
	// The States of a server may run any version of Lua, and no State need exist yet.
	for source.Version++; err != nil && source.Version < bytecode.NumVersions; source.Version++ {
		if other, fault := compile.Chunk(source); fault == nil {
			main, err = other, nil
		}
	}
	return func(line int) (int, error) {
		if fault, ok := errors.AsType[*lang.Error](err); ok {
			// Its message would quote a file that the client may have no right to read.
			return 0, fmt.Errorf("the file has a syntax error at line %d", fault.Line)
		} else if err != nil {
			return 0, err
		}
		if line = main.NextLine(line); line == 0 {
			return 0, errors.New("no code is at or after this line")
		}
		return line, nil
	}
}
