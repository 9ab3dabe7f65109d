package debugger

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/internal/runtime/stackmap"
	"github.com/tycho-lua/tycho/internal/runtime/vm"
)

// Breakpoints has the triggers on each line of a source that has any.
type Breakpoints map[int][]*Trigger

// A Trigger is one breakpoint or log point. Debuggers may share it, and then share its count of hits.
type Trigger struct {
	condition string               // or ""
	wants     func(hit int64) bool // or nil
	message   []messagePart        // nil unless it is a log point
	hits      atomic.Int64
}

// A messagePart is text, and then an expression unless that is "".
type messagePart struct{ text, expression string }

// NewTrigger returns a Trigger that acts when the Lua expression condition holds, at the hits that
// hitCondition selects among those. It logs message, or stops if there is none. Any may be "".
func NewTrigger(condition, hitCondition, message string) (t *Trigger, err error) {
	t = &Trigger{condition: condition}
	if err = checkExpression(condition); err != nil {
		return nil, err
	}
	if t.wants, err = parseHitCondition(hitCondition); err != nil {
		return nil, err
	}
	if t.message, err = parseMessage(message); err != nil {
		return nil, err
	}
	return t, nil
}

var hitCondition = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^\s*(|=|==|>|>=|<|<=|%)\s*(\d+)\s*$`) })

func parseHitCondition(text string) (func(hit int64) bool, error) {
	if strings.TrimSpace(text) == "" {
		return nil, nil
	}
	if match := hitCondition().FindStringSubmatch(text); match != nil {
		if n, err := strconv.ParseInt(match[2], 10, 64); err == nil && (n > 0 || strings.HasPrefix(match[1], ">")) {
			return func(hit int64) bool { return selects(match[1], hit, n) }, nil
		}
	}
	return nil, fmt.Errorf("the hit count is %.40q, want a number from 1 on, which may follow ==, >, >=, <, <= or %%", text)
}

func selects(operator string, hit, n int64) bool {
	switch operator {
	case ">":
		return hit > n
	case ">=":
		return hit >= n
	case "<":
		return hit < n
	case "<=":
		return hit <= n
	case "%":
		return hit%n == 0
	}
	return hit == n
}

// maxMessage bounds the text of a log point, whose parsing takes quadratic time at worst.
const maxMessage = 4 << 10

// parseMessage splits text at the expressions in braces. Each ends at the first brace that leaves
// it whole, so it can have tables and strings with braces of their own. "{{" is a brace.
func parseMessage(text string) (parts []messagePart, err error) {
	if len(text) > maxMessage {
		return nil, fmt.Errorf("the log message has %d bytes, want at most %d", len(text), maxMessage)
	}
	for text != "" {
		before, rest, found := strings.Cut(text, "{")
		part := messagePart{text: strings.ReplaceAll(before, "}}", "}")}
		if after, escaped := strings.CutPrefix(rest, "{"); escaped {
			part.text, rest = part.text+"{", after
		} else if found {
			if part.expression, rest, err = cutExpression(rest); err != nil {
				return nil, err
			}
		}
		parts, text = append(parts, part), rest
	}
	return parts, nil
}

func cutExpression(text string) (expression, rest string, err error) {
	err = errors.New(`a "{" in the log message has no "}"; write "{{" for a brace`)
	for i := range len(text) {
		if text[i] == '}' {
			if err = checkExpression(text[:i]); err == nil {
				return strings.TrimSpace(text[:i]), text[i+1:], nil
			}
		}
	}
	return "", "", err
}

// A placedExpression is compiled once for each place that evaluates it.
type placedExpression struct {
	at   stackmap.Position
	text string
}

// fire does what t is for, and reports whether the script is to stop. It does for a
// condition that fails, unless it is ending anyway.
func (d *Debugger) fire(stop *Stop, t *Trigger) bool {
	if t.condition != "" {
		holds := false
		if err := d.evaluate(stop, t.condition, func(results []object.Value) { holds = vm.First(results).Truthy() }); err != nil {
			if t.message != nil { // a log point must never hold the game up
				d.client.Log(stop.At, "The condition of the log point failed: "+err.Error())
				return false
			}
			stop.Err = err
			return stop.Context.Err() == nil
		} else if !holds {
			return false
		}
	}
	if t.wants != nil && !t.wants(t.hits.Add(1)) {
		return false
	}
	if t.message != nil {
		d.client.Log(stop.At, d.format(stop, t.message))
	}
	return t.message == nil
}

// loggedString is how much of a string a log point shows.
const loggedString = 4 << 10

func (d *Debugger) format(stop *Stop, message []messagePart) string {
	var b strings.Builder
	for _, part := range message {
		if b.WriteString(part.text); part.expression == "" {
			continue
		}
		if err := d.evaluate(stop, part.expression, func(results []object.Value) {
			if v := stop.state.Root(vm.First(results)); v.Tag == object.TagString {
				b.WriteString(clip(v.Str().Text(), loggedString))
			} else {
				b.WriteString(describe(stop.state, v).Text)
			}
		}); err != nil {
			fmt.Fprintf(&b, "(%v)", err)
		}
	}
	return b.String()
}

// evaluate runs an expression in the innermost frame, and gives its results to use.
func (d *Debugger) evaluate(stop *Stop, expression string, use func([]object.Value)) (err error) {
	f, key := &Frame{Position: stop.At, stop: stop, thread: stop.thread}, placedExpression{stop.At, expression}
	code := d.compiled[key]
	if code == nil {
		if code, err = f.compile("return " + expression); err != nil {
			return err
		}
		if d.compiled == nil {
			d.compiled = map[placedExpression]*snippet{}
		}
		d.compiled[key] = code
	}
	return stop.protected(stop.Context, func() { use(f.run(code)) })
}
