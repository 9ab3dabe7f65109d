package tycho

import (
	"context"
	"fmt"
	"strings"

	"github.com/tycho-lua/tycho/internal/embed"
	"github.com/tycho-lua/tycho/internal/runtime/object"
)

// An Explanation says how a rule came to its result. It refers to nothing of the input, and
// package json can encode it unless it has a number that is infinite or NaN.
type Explanation[Out any] struct {
	Result Out `json:"result"`
	// Conditions has those that ran, in the order in which they started. Once it has 1,000 it
	// takes only the first run of each, and Omitted counts the others.
	Conditions []Condition `json:"conditions"`
	Omitted    int         `json:"omitted,omitzero"`
	// Steps is what the call took, as api.Limits counts them.
	Steps int64 `json:"steps"`
}

// A Condition is one run of a comparison, of a helper such as contains, or of any other
// expression whose truth a rule has tested.
type Condition struct {
	// Text is its source, on one line.
	Text   string `json:"text"`
	Line   int    `json:"line"`
	Column int    `json:"column"`
	// Depth is the number of conditions that it ran inside, as in the function given to any.
	Depth int  `json:"depth,omitzero"`
	Holds bool `json:"holds"`
	// Failed is set if an error ended it.
	Failed bool `json:"failed,omitzero"`
	// Operands has those that are not literals. A condition whose own value is no boolean comes last.
	Operands []Operand `json:"operands,omitempty"`
}

// An Operand is a value that a [Condition] has looked at.
type Operand struct {
	// Text is its source, on one line.
	Text string `json:"text"`
	// Value is nil, a bool, an int64, a float64, a string that is cut off after 1 KiB, a time.Time,
	// a netip.Addr, or a []any of the first ten items of a list. For anything else it is Shown.
	Value any `json:"value"`
	// Shown is the value as a person would like to read it.
	Shown string `json:"shown"`
}

// Explain is [Rule.Eval] that also records each condition. It is far slower, and makes Eval no
// slower. If the rule fails, it returns the conditions up to there with the error.
func (r *Rule[In, Out]) Explain(ctx context.Context, in In) (why Explanation[Out], err error) {
	rec, err := r.set.inner.NewRecorder(r.inner, r.set.isCondition)
	if err != nil {
		return why, fmt.Errorf("rule is too complex to explain: %w", err)
	}
	why.Result, why.Steps, err = r.run(ctx, in, nil, func(s *embed.Pooled) (f, second object.Value) {
		r.inner.Enter(s.State)
		return s.Load(s.Engine.Link(rec.Main), s.Globals.Value()), rec.Function(s.State)
	})
	why.Omitted = rec.Omitted
	for _, c := range rec.Conditions {
		public := Condition{Text: c.Text, Line: c.Line, Column: c.Column, Depth: c.Depth, Holds: c.Holds, Failed: !c.Finished}
		for _, o := range c.Operands {
			public.Operands = append(public.Operands, Operand(o))
		}
		why.Conditions = append(why.Conditions, public)
	}
	return why, err
}

// String returns a line for each condition, as in
//
//	1:1: req.user is true (<main.User>)
//	1:14: contains(req.user.roles, "admin") is false (req.user.roles = {"buyer"})
func (why Explanation[Out]) String() string {
	var lines []string
	for _, c := range why.Conditions {
		lines = append(lines, strings.Repeat("  ", min(c.Depth, 20))+c.String())
	}
	if why.Omitted > 0 {
		lines = append(lines, fmt.Sprintf("and %d more runs of these conditions", why.Omitted))
	}
	return strings.Join(lines, "\n")
}

// String returns c on one line, with its position, its value and its operands.
func (c Condition) String() string {
	text := fmt.Sprintf("%d:%d: %s is %t", c.Line, c.Column, c.Text, c.Holds)
	if c.Failed {
		text = fmt.Sprintf("%d:%d: %s failed", c.Line, c.Column, c.Text)
	}
	var operands []string
	for _, o := range c.Operands {
		if _, isBool := o.Value.(bool); o.Text != c.Text {
			operands = append(operands, o.Text+" = "+o.Shown)
		} else if !isBool {
			operands = append(operands, o.Shown)
		}
	}
	if operands != nil {
		text += " (" + strings.Join(operands, ", ") + ")"
	}
	return text
}
