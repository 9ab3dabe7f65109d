package tycho_test

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/tycho-lua/tycho"
	"github.com/tycho-lua/tycho/api"
	"github.com/tycho-lua/tycho/internal/testing/engines"
	"github.com/tycho-lua/tycho/lang"
)

// A sourceKind is a part that repeats between a head and a tail. Each '@' in it becomes a
// new number.
type sourceKind struct{ name, head, part, tail string }

func (k sourceKind) text(size int) []byte {
	text := []byte(k.head)
	for i := 0; len(text) < size; i++ {
		text = append(text, strings.ReplaceAll(k.part, "@", strconv.Itoa(i))...)
	}
	return append(text, k.tail...)
}

func sourceKinds() []sourceKind {
	var programs strings.Builder
	for _, path := range must(filepath.Glob("bench/workloads/*.lua")) {
		fmt.Fprintf(&programs, "function f(...)\n%s\nend\n", must(os.ReadFile(path)))
	}
	return []sourceKind{
		{"programs", "", programs.String(), ""},
		{"records", "return {items = {\n", "{id = @, name = \"item@\", tags = {\"a\", \"b\"}},\n", "}}"},
		{"numbers", "return {", "@,", "}"},
		{"strings", "return {", "\"s@\",", "}"},
		{"sum", "return x", " + @", ""},
		{"methods", "return x", ":add(@)", ""},
		{"conditions", "return x", " or x == @", ""},
		{"branches", "if x then\n", "elseif x == @ then y = 1\n", "end"},
		{"statements", "", "x = x + 1\n", ""},
		{"functions", "", "function f@() return 1 end\n", ""},
		// The rest have about as much code for each byte as Lua can say.
		{"dense-list", "return {", "1,", "}"},
		{"dense-stores", "", "x=1 ", ""},
		{"dense-calls", "", "f()", ""},
		{"dense-sum", "return x", "+x", ""},
		{"dense-tables", "return {", "{},", "}"},
		{"dense-functions", "return {", "function()end,", "}"},
	}
}

// peakHeap returns the most that f adds to Go's live heap, with what it returns.
func peakHeap(f func() any) int64 {
	before := goHeap()
	defer debug.SetGCPercent(debug.SetGCPercent(2))
	done := make(chan any)
	go func() { done <- f() }()
	live, peak := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}, int64(0)
	for {
		select {
		case result := <-done:
			defer runtime.KeepAlive(result)
			return max(peak, goHeap()) - before
		case <-time.After(200 * time.Microsecond):
			metrics.Read(live)
			peak = max(peak, int64(live[0].Value.Uint64()))
		}
	}
}

// BenchmarkCompileMemory reports the peak of the live heap for each byte of source, and
// what the Program keeps. Run it with -benchtime=1x, and ignore the times.
func BenchmarkCompileMemory(b *testing.B) {
	for _, kind := range sourceKinds() {
		for _, megabytes := range []int{1, 10} {
			b.Run(fmt.Sprintf("%s/%dMB", kind.name, megabytes), func(b *testing.B) {
				eng, text := tycho.New(tycho.Options{}), kind.text(megabytes*1e6)
				for b.Loop() {
					var prog *tycho.Program
					before := goHeap()
					peak := peakHeap(func() any { prog = must(eng.Compile("big.lua", text)); return prog })
					b.ReportMetric(float64(peak)/float64(len(text)), "peak/byte")
					b.ReportMetric(float64(goHeap()-before)/float64(len(text)), "kept/byte")
					runtime.KeepAlive(prog)
				}
			})
		}
	}
}

func BenchmarkCompile(b *testing.B) {
	for _, kind := range append(sourceKinds()[:2], sourceKind{name: "line", head: "return a.b + 1 > limit"}) {
		b.Run(kind.name, func(b *testing.B) {
			eng, text := tycho.New(tycho.Options{}), kind.text(min(len(kind.part), 1)*1e6)
			b.SetBytes(int64(len(text)))
			b.ReportAllocs()
			for b.Loop() {
				must(eng.Compile("big.lua", text))
			}
		})
	}
}

func TestProgramSize(t *testing.T) {
	e := engines.Default(t)
	for _, kind := range sourceKinds() {
		limit := int64(22)
		if kind.name == "functions" || strings.HasPrefix(kind.name, "dense") {
			limit = 60
		}
		text, before := kind.text(200_000), goHeap()
		prog := must(e.Compile("big.lua", text))
		if each := (goHeap() - before) / int64(len(text)); each > limit {
			t.Errorf("%s: %d bytes for each byte of source, want at most %d", kind.name, each, limit)
		}
		runtime.KeepAlive(prog)
		runtime.KeepAlive(text)
	}
}

func TestSourceLimit(t *testing.T) {
	for _, c := range []struct {
		limit int64
		size  int
		want  string
	}{
		{0, 32<<20 + 1, "big.lua:1: source is too large (33554433 bytes, limit is 32 MiB; raise Options.MaxSource)"},
		{100, 101, "big.lua:1: source is too large (101 bytes, limit is 100 bytes; raise Options.MaxSource)"},
		{100, 100, ""},
		{33 << 20, 32<<20 + 1, ""},
		{api.Unlimited, 32<<20 + 1, ""},
		{-2, 0, "Options.MaxSource is -2, want 0 or more, or api.Unlimited"},
	} {
		_, err := tycho.New(tycho.Options{MaxSource: c.limit}).Compile("big.lua", bytes.Repeat([]byte("-"), c.size))
		if _, isSyntax := errors.AsType[*lang.Error](err); (err == nil) != (c.want == "") ||
			err != nil && (err.Error() != c.want || isSyntax != (c.limit >= 0)) {
			t.Errorf("%d bytes with a limit of %d: got %v, want %q", c.size, c.limit, err, c.want)
		}
	}
}

func TestLoadedCodeCountsInFull(t *testing.T) {
	for _, part := range []string{"x = t.a ", "f() ", "x = v + v ", "x = function() end ", "x = {a = 1, b = 'b'} ", "x = 1 "} {
		for _, repeats := range []int{1, 100} {
			e := engines.Default(t)
			st := e.State(tycho.Config{})
			e.Run(st, `t, f, v, kept = {a = 1}, function() end, setmetatable({}, {__add = function() end}), {}`)
			before := goHeap()
			counted, _ := e.Run(st, `local part, repeats = ...
				collectgarbage()
				local before = collectgarbage("count")
				while collectgarbage("count") < before + 1024 do
					local chunk = load(part:rep(repeats))
					for _ = 1, 20 do chunk() end
					kept[#kept + 1] = chunk
					if #kept % 100 == 0 or repeats > 1 then collectgarbage() end
				end
				collectgarbage()
				return (collectgarbage("count") - before) * 1024`, part, repeats).Float()
			if taken := float64(goHeap() - before); taken > 1.3*counted || taken < counted/2 {
				t.Errorf("chunks of %d times %q take %.0f bytes, and count as %.0f", repeats, part, taken, counted)
			}
			runtime.KeepAlive(st)
		}
	}
}
