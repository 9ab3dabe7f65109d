package main

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/peterh/liner"

	"github.com/tycho-lua/tycho"
	"github.com/tycho-lua/tycho/api"
	"github.com/tycho-lua/tycho/lang"
)

// A console is where the REPL gets its lines.
type console interface {
	// readLine returns io.EOF at the end, and liner.ErrPromptAborted for Ctrl-C.
	readLine(prompt string) (string, error)
	addHistory(entry string)
}

// runREPL is the REPL. It ends with its input, os.exit or --timeout.
func (in *interpreter) runREPL() error {
	var c console = in.piped
	if in.piped == nil {
		t := openTerminal()
		defer t.close()
		c = t
	}
	for {
		prog, err := in.readEntry(c)
		if err == nil {
			err = in.evaluate(prog)
		}
		_, exits := errors.AsType[*api.Exit](err)
		_, scripts := errors.AsType[*api.Error](err)
		_, noPrompt := errors.AsType[promptError](err)
		switch {
		case err == nil || err == liner.ErrPromptAborted:
		case err == io.EOF:
			fmt.Println()
			return nil
		case exits || noPrompt || errors.Is(err, errTimeout) || !scripts:
			return err
		default:
			in.report(os.Stderr, "", err)
		}
	}
}

// readEntry reads an expression, or as many lines as a statement takes.
func (in *interpreter) readEntry(c console) (*tycho.Program, error) {
	entry, err := in.readLine(c, "_PROMPT", "> ")
	if err != nil {
		return nil, err
	}
	defer func() { c.addHistory(entry) }()
	if rest, ok := strings.CutPrefix(entry, "="); ok && in.language != lang.Lua55 {
		entry = "return " + rest
	}
	// A return takes only one semicolon, so this one makes "f();" a statement, which prints nothing.
	if prog, err := in.engine.Compile("=stdin", []byte("return "+entry+";")); err == nil {
		return prog, nil
	}
	if words := strings.Fields(entry); in.language == lang.Lua55 && len(words) > 0 && words[0] == "local" {
		fmt.Fprintln(os.Stderr, "warning: locals do not survive across lines in interactive mode")
	}
	for {
		prog, fault := in.engine.Compile("=stdin", []byte(" "+entry)) // the space keeps a '#' from being skipped
		if syntax, ok := errors.AsType[*lang.Error](fault); !ok || !syntax.Incomplete {
			return prog, fault
		}
		line, err := in.readLine(c, "_PROMPT2", ">> ")
		if err == io.EOF {
			return nil, fault
		} else if err != nil {
			return nil, err
		}
		entry += "\n" + line
	}
}

// A promptError ends the REPL, as it ends lua's, since the next prompt would fail too.
type promptError struct{ error }

func (e promptError) Unwrap() error { return e.error }

// readLine shows the prompt that a global has, or otherwise the given one.
func (in *interpreter) readLine(c console, global, otherwise string) (string, error) {
	prompt, err := in.globalText(global, otherwise)
	if err != nil {
		return "", promptError{err}
	}
	return c.readLine(prompt)
}

func (in *interpreter) evaluate(prog *tycho.Program) error {
	results, err := in.runProgram(prog)
	if len(results) == 0 || err != nil {
		return err
	}
	args := make([]any, len(results))
	for i, v := range results {
		args[i] = v
		defer v.Release()
	}
	if err = in.print(args); err == nil {
		return nil
	}
	return &api.Error{Message: fmt.Sprintf("error calling 'print' (%v)", err), Cause: err}
}

// A lineReader is a console on input that is no terminal. It is also the State's
// standard input, to which it gives a line at a time so that neither takes the other's.
type lineReader struct{ r *bufio.Reader }

func newLineReader(r io.Reader) *lineReader { return &lineReader{bufio.NewReader(r)} }

func (l *lineReader) Read(p []byte) (n int, err error) {
	for n < len(p) && (n == 0 || p[n-1] != '\n') {
		if p[n], err = l.r.ReadByte(); err != nil {
			break
		}
		n++
	}
	return n, err
}

func (l *lineReader) readLine(prompt string) (string, error) {
	fmt.Print(prompt)
	line, err := l.r.ReadString('\n')
	if line == "" {
		return "", err
	}
	return strings.TrimSuffix(line, "\n"), nil
}

func (l *lineReader) addHistory(string) {}

// A terminal is a console with line editing and history.
type terminal struct {
	editor *liner.State
	// Scripts run with the terminal as it was found. Either mode is nil if it cannot be had.
	normal, editing liner.ModeApplier
	history         string // the name of a file, or ""
}

// The history is a convenience, so a file that cannot be read or written is no error.
func openTerminal() *terminal {
	t := new(terminal)
	t.normal, _ = liner.TerminalMode()
	t.editor = liner.NewLiner()
	t.editing, _ = liner.TerminalMode()
	t.editor.SetCtrlCAborts(true)
	t.editor.SetMultiLineMode(true)
	if name, ok := os.LookupEnv("TYCHO_HISTORY"); ok {
		t.history = name
	} else if home, err := os.UserHomeDir(); err == nil {
		t.history = filepath.Join(home, ".tycho_history")
	}
	if f, err := os.Open(t.history); err == nil {
		t.editor.ReadHistory(f)
		f.Close()
	}
	apply(t.normal)
	return t
}

func apply(mode liner.ModeApplier) {
	if mode != nil {
		mode.ApplyMode()
	}
}

func (t *terminal) readLine(prompt string) (string, error) {
	apply(t.editing)
	defer apply(t.normal)
	line, err := t.editor.Prompt(prompt)
	if err == liner.ErrInvalidPrompt { // it has colours or several lines
		fmt.Println(prompt)
		return t.editor.Prompt("")
	}
	return line, err
}

// The editor works on single lines, so each is an item of the history.
func (t *terminal) addHistory(entry string) {
	for line := range strings.SplitSeq(entry, "\n") {
		if strings.TrimSpace(line) != "" {
			t.editor.AppendHistory(line)
		}
	}
}

func (t *terminal) close() {
	if f, err := os.OpenFile(t.history, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600); err == nil {
		t.editor.WriteHistory(f)
		f.Close()
	}
	t.editor.Close()
}
