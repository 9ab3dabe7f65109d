package progen

import (
	"embed"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// The files in grammar/ hold sections. Each is a "[name]" line followed by rules:
//
//	weight,need,need Lua text
//	    further lines of the text, indented by four spaces
//
// A rule can be chosen only where all its needs are met:
//
//	calls    functions may be called here
//	shallow  there are few loops around
//	room     statements may nest further
//	other    a flag of that name is in scope
//
// Two words in that place are not needs: "leaf" lets a rule be chosen at the depth limit, and
// "fixed" keeps its weight the same in all programs. In the text:
//
//	$name             a rule of that section
//	@kind1            a variable of that kind that is in scope; the same digit means the same variable
//	&kind1            a new variable, in scope from the next $[+], $[fn] or $[inline]
//	?kind1            a new variable, in scope after the rule
//	$[each 1 3 name]  between one and three rules of a section, a line each
//	$[fn 1] … $[end]  the body of the function in variable 1; with no digit, of one that calls nothing
//	$[inline] … $[end]  the body of a function that is called on the spot
//	$[+flag]          puts a flag in scope: loop, vararg, returns, protected or yields
//	$[export flag]    puts a flag in scope after the rule
//	$[observe]        statements that observe the variables in scope
//	$[trips] $[late]  the length of hot loops, and some iteration in their second half
//	$[id]             a number unique to this use of the rule, for labels
//	$[1..9] $[a|b]    a number in the range; one of the texts
//
// A variable's kind is a promise about its values, which the section of that name states and every
// rule keeps. That is why programs raise only the errors that they mean to.
//
//go:embed grammar/*.txt
var grammarFiles embed.FS

type rule struct {
	weight      int
	needs       []string
	reads       []string // the kinds of variable that must be in scope
	leaf, fixed bool
	tokens      []string // Lua text at even indexes, notation at odd ones
}

var notation = regexp.MustCompile(`\$\[[^\]]*\]|\$[a-z]+|[@&?][a-z]+[0-9]`)

var grammarNames = []string{"program", "statements", "expressions", "arrays", "matrices", "cells"}

var grammar = sync.OnceValue(func() map[string][]*rule {
	sections := map[string][]*rule{}
	for _, name := range grammarNames {
		readRules(sections, name, asWritten)
	}
	return sections
})

func asWritten(line string) string { return line }

// readRules adds the rules of a file to sections as reword gives them, unless that is as "".
func readRules(sections map[string][]*rule, name string, reword func(line string) string) {
	text, err := grammarFiles.ReadFile("grammar/" + name + ".txt")
	if err != nil {
		panic(err)
	}
	section := ""
	for line := range strings.SplitSeq(strings.ReplaceAll(string(text), "\n    ", "\r"), "\n") {
		if strings.HasPrefix(line, "[") {
			section = strings.Trim(line, "[]")
		} else if line = reword(line); line != "" && line[0] != '#' {
			sections[section] = append(sections[section], parseRule(strings.ReplaceAll(line, "\r", "\n")))
		}
	}
}

func parseRule(line string) *rule {
	head, text, _ := strings.Cut(line, " ")
	words := strings.Split(head, ",")
	r := &rule{weight: number(words[0]), leaf: true}
	bound, end := map[byte]bool{}, 0
	for _, at := range notation.FindAllStringIndex(text, -1) {
		token := text[at[0]:at[1]]
		r.tokens, end = append(r.tokens, text[end:at[0]], token), at[1]
		if token[0] == '$' {
			r.leaf = r.leaf && token[1] == '['
		} else if digit := token[len(token)-1]; !bound[digit] {
			if bound[digit] = true; token[0] == '@' {
				r.reads = append(r.reads, token[1:len(token)-1])
			}
		}
	}
	r.tokens = append(r.tokens, text[end:])
	r.leaf = r.leaf || slices.Contains(words, "leaf")
	r.fixed = slices.Contains(words, "fixed")
	r.needs = slices.DeleteFunc(words[1:], func(w string) bool { return w == "leaf" || w == "fixed" })
	return r
}

func number(s string) int {
	n, err := strconv.Atoi(s)
	if err != nil {
		panic("progen: in the grammar: " + err.Error())
	}
	return n
}
