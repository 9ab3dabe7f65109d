package ffi_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/tycho-lua/tycho"
	"github.com/tycho-lua/tycho/ffi"
)

func TestADocumentReadsAsJSONDoes(t *testing.T) {
	eng := tycho.New(tycho.Options{})
	prog, err := eng.Compile("show", []byte(`
		local json = require "json"
		local function show(v)
			if type(v) ~= "table" then return ("%s %s"):format(math.type(v) or type(v), v) end
			local parts = {#v, tostring(v), json.encode(v), json.encode(json.decode(v)), tostring(json.isnull(v, "n")), tostring(json.isnull(v, 2))}
			for k, x in pairs(v) do assert(x == v[k]) parts[#parts+1] = k .. "=" .. show(x) end
			for i, x in ipairs(v) do parts[#parts+1] = i .. type(x) end
			parts[#parts+1] = select(2, pcall(function() v.x = v.absent end))
			return table.concat(parts, ";")
		end
		return show((...))`))
	if err != nil {
		t.Fatal(err)
	}
	st, _ := eng.NewState(tycho.Config{})
	wide := `{"k": 0`
	for i := range 40 {
		wide += fmt.Sprintf(`, "k%d": %[1]d`, i)
	}
	for _, text := range []string{
		` {"a" : [1, null ,2.50, 3e0,{"b":[]}, {}], "n":null, "": true, "q\"\\": "\\\\\"é\u00e9\n", "big": 9007199254740993}` + "\r\n",
		`[[],[[false]],-0]`, `"x"`, `-1.5`, `null`, `[1e999]`, "\"\xff\"", wide + "}",
	} {
		data := []byte(text)
		doc, err := ffi.ParseJSON(data)
		clear(data)
		got, gotErr := st.Run(t.Context(), prog, doc)
		want, wantErr := st.Run(t.Context(), prog, ffi.JSON(text))
		if err != nil || fmt.Sprint(got, gotErr) != fmt.Sprint(want, wantErr) {
			t.Errorf("%s: %v\ngot  %v, %v\nwant %v, %v", text, err, got, gotErr, want, wantErr)
		}
	}
}

func TestParseJSONRefuses(t *testing.T) {
	for text, want := range map[string]string{
		``: "unexpected end", `{"a": 1,}`: "invalid JSON at byte 9", `{"a": 1, "\u0061": 2}`: "repeated key",
		`1 2`: "byte 3", strings.Repeat("[", 2000): "nested more than",
	} {
		if _, err := ffi.ParseJSON([]byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.20s: got %v, want %s", text, err, want)
		}
	}
}

func TestADocumentSurvivesASave(t *testing.T) {
	eng := tycho.New(tycho.Options{})
	keep, _ := eng.Compile("keep", []byte(`kept = (...).user`))
	read, _ := eng.Compile("read", []byte(`return kept.ids[2]`))
	doc, _ := ffi.ParseJSON([]byte(`{"user": {"ids": [7, 8]}}`))
	st, _ := eng.NewState(tycho.Config{})
	var saved bytes.Buffer
	_, err := st.Run(t.Context(), keep, doc)
	if err := errors.Join(err, st.Save(&saved)); err != nil {
		t.Fatal(err)
	}
	restored, _, restoreErr := eng.Restore(&saved, tycho.Config{})
	twin, _, forkErr := st.Fork()
	if err := errors.Join(restoreErr, forkErr); err != nil {
		t.Fatal(err)
	}
	outcomes := map[string]bool{}
	for _, st := range []*tycho.State{st, restored, twin} {
		before := st.Stats().Steps
		results, err := st.Run(t.Context(), read)
		outcomes[fmt.Sprint(results, err, st.Stats().Steps-before)] = fmt.Sprint(results) == "[8]"
	}
	for outcome, ok := range outcomes {
		if !ok || len(outcomes) > 1 {
			t.Error(outcome)
		}
	}
}

func TestADocumentInGoData(t *testing.T) {
	type event struct {
		Body ffi.Document `json:"body"`
		None ffi.Document `json:"none"`
	}
	var in event
	if err := json.Unmarshal([]byte(`{"body": {"user": {"id": 7}}}`), &in); err != nil {
		t.Fatal(err)
	}
	rules, _ := tycho.NewRules[event, event](tycho.New(tycho.Options{}), "e", tycho.Config{})
	rule, err := rules.Compile("r", `{body = {id = e.body.user.id, user = e.body.user, none = e.none == nil}}`)
	if err != nil {
		t.Fatal(err)
	}
	out, err := rule.Eval(t.Context(), in)
	if text, _ := json.Marshal(out); err != nil || string(text) != `{"body":{"id":7,"user":{"id":7},"none":true},"none":null}` {
		t.Errorf("got %s, %v", text, err)
	}
}
