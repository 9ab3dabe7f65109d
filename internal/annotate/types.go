package annotate

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tycho-lua/tycho/internal/bind"
	"github.com/tycho-lua/tycho/internal/runtime/object"
)

// maxDepth ends the types that contain themselves and are no classes, such as a func that returns its own type.
const maxDepth = 6

// static returns the type of what a script gets from t.
func (w *writer) static(t *bind.Static, depth int) string {
	typ := w.present(t, depth)
	if t.Tags.Has(object.TagNil) && typ != "any" {
		return enclosed(typ) + "?"
	}
	return typ
}

// present is static without nil.
func (w *writer) present(t *bind.Static, depth int) string {
	switch {
	case t.Tags == object.AnyTag || depth > maxDepth:
		return "any"
	case !t.IsView() && t.Signature() != nil:
		return w.function(t.Signature(), depth+1)
	case !t.IsView():
		return strings.Join(plainTypes(t.Tags), "|")
	case t.GoType().Name() != "" || len(t.Members()) > 0:
	case t.IsList():
		return enclosed(w.item(t, depth+1)) + "[]"
	case t.IsMap():
		return "table<" + w.static(t.Key(), depth+1) + ", " + enclosed(w.item(t, depth+1)) + ">"
	}
	return w.view(t)
}

// item returns the type of the items of a list or a map. A loop meets no nil.
func (w *writer) item(t *bind.Static, depth int) string { return w.present(t.Item(), depth) }

func plainTypes(tags object.TagSet) (types []string) {
	for t := object.TagTrue; t < object.NumTags; t++ {
		switch {
		case !tags.Has(t):
		case t == object.TagInt && !tags.Has(object.TagFloat):
			types = append(types, "integer")
		case t != object.TagInt:
			types = append(types, t.TypeName())
		}
	}
	return types
}

// enclosed returns typ in parentheses, if what follows it could be taken for a part of it.
func enclosed(typ string) string {
	if strings.HasPrefix(typ, "fun(") || strings.Contains(typ, "|") || strings.HasSuffix(typ, "?") {
		return "(" + typ + ")"
	}
	return typ
}

func (w *writer) function(sig *bind.Signature, depth int) string {
	var params, results []string
	for i, p := range sig.Params {
		switch n := i + 1; {
		case sig.IsMethod && i == 0:
			params = append(params, "self: "+w.present(p.Static(), depth))
		case sig.IsMethod:
			n--
			fallthrough
		default:
			// Only the last ones can be left out, but the server lets any such one be nil.
			optional := ""
			if p.Tags().Has(object.TagNil) {
				optional = "?"
			}
			params = append(params, fmt.Sprintf("a%d%s: %s", n, optional, w.param(p, depth)))
		}
	}
	if sig.Variadic != nil {
		params = append(params, "...: "+w.param(*sig.Variadic, depth))
	}
	for _, t := range sig.Results {
		results = append(results, w.static(t, depth))
	}
	if sig.Yields != nil {
		var variables []string
		for _, t := range sig.Yields {
			variables = append(variables, w.present(t, depth))
		}
		results = []string{functionType(nil, variables)}
	}
	return functionType(params, results)
}

func functionType(params, results []string) string {
	typ := "fun(" + strings.Join(params, ", ") + ")"
	for i, result := range results {
		if i == 0 {
			typ += ": " + enclosedFunction(result)
		} else {
			typ += ", " + enclosedFunction(result)
		}
	}
	return typ
}

func enclosedFunction(typ string) string {
	if strings.HasPrefix(typ, "fun(") {
		return "(" + typ + ")"
	}
	return typ
}

func (w *writer) firstResult(sig *bind.Signature) string {
	if sig == nil || len(sig.Results) == 0 {
		return "any"
	}
	return enclosedFunction(w.static(sig.Results[0], 0))
}

// param returns the type of what a script may give for p, besides nil.
func (w *writer) param(p bind.Param, depth int) string {
	tags, t := p.Tags(), p.Static()
	if cb, ok := p.Callback(); ok && depth <= maxDepth {
		var params, results []string
		for i, t := range cb.Params {
			params = append(params, fmt.Sprintf("a%d: %s", i+1, w.present(t, depth+1)))
		}
		if cb.IsVariadic {
			params = append(params, "...: any")
		}
		for _, result := range cb.Results {
			results = append(results, w.param(result, depth+1))
		}
		return "(" + functionType(params, results) + ")"
	} else if tags == object.AnyTag || t.Tags == object.AnyTag || depth > maxDepth {
		return "any"
	}
	var types []string
	item, _ := p.Item()
	if t.IsView() && (t.GoType().Name() != "" || !t.IsList() && !t.IsMap()) {
		types = append(types, w.view(t))
	}
	switch fields, isStruct := p.FieldNames(); {
	case isStruct && len(fields) > 0:
		types = append(types, w.table(p, fields))
	case t.IsList():
		types = append(types, enclosed(w.param(item, depth+1))+"[]")
	case t.IsMap():
		types = append(types, "table<"+w.param(t.KeyParam(), depth+1)+", "+w.param(item, depth+1)+">")
	}
	if t.IsView() {
		tags &^= object.TagTable.Set()
	}
	plain := plainTypes(tags)
	if i := slices.Index(plain, "number"); i >= 0 && t.Tags&^object.TagNil.Set() == object.TagInt.Set() {
		plain[i] = "integer"
	}
	return strings.Join(append(types, plain...), "|")
}
