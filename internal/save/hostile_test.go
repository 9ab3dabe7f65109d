package save_test

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"flag"
	"hash/crc32"
	"io"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/tycho-lua/tycho"
	"github.com/tycho-lua/tycho/api"
	"github.com/tycho-lua/tycho/ffi"
	"github.com/tycho-lua/tycho/internal/bytecode"
	"github.com/tycho-lua/tycho/internal/host"
	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/internal/runtime/vm"
	"github.com/tycho-lua/tycho/internal/save"
	"github.com/tycho-lua/tycho/internal/testing/engines"
	"github.com/tycho-lua/tycho/internal/testing/testhooks"
	"github.com/tycho-lua/tycho/jit"
)

var mutations = flag.Int("mutations", 1500, "how many forged saves to try")

func refusal(e engines.Engine, file []byte, cfg tycho.Config) error {
	_, _, err := e.Restore(bytes.NewReader(file), cfg)
	return err
}

func TestDamageIsNamed(t *testing.T) {
	e := engines.Default(t)
	st, keep := startGame(e, gameConfig())
	file := saved(t, st, keep...)
	const header = 35
	changed := func(at int, to byte, seal bool) []byte {
		file := slices.Clone(file)
		if file[at] = to; seal {
			binary.LittleEndian.PutUint32(file[header-4:], crc32.ChecksumIEEE(file[:header-4]))
		}
		return file
	}
	wantError(t, refusal(e, nil, gameConfig()), "empty")
	wantError(t, refusal(e, []byte("return {}"), gameConfig()), "not a save")
	wantError(t, refusal(e, changed(12, 2, false), gameConfig()), "newer", "version 2")
	wantError(t, refusal(e, changed(14, 0x51, true), gameConfig()), "Lua 5.1")
	wantError(t, refusal(e, changed(28, 1, true), gameConfig()), "memory limit exceeded")
	for at := 1; at < len(file); at += 1 + at/8 {
		wantError(t, refusal(e, file[:at], gameConfig()), "cut short")
		if at >= 14 {
			wantError(t, refusal(e, changed(at, file[at]^0x10, false), gameConfig()), "damaged")
		}
	}
	broken := errors.New("disk fault")
	if _, _, err := e.Restore(io.MultiReader(bytes.NewReader(file[:99]), iotest.ErrReader(broken)), gameConfig()); err != broken {
		t.Error(err)
	}
}

func TestRestoreKeepsToTheMemoryLimit(t *testing.T) {
	for _, src := range []string{
		`x = ("x"):rep(2 << 20)`,
		`x = {} for i = 1, 1e5 do x[i] = true end`,
		`x = {} for i = 1, 1e5 do x[-i] = true end for i = 1, 1e5 do x[-i] = nil end`,
		`for i = 1, 3e4 do x = {x} end`,
		`local function f(n) if n > 0 then f(n - 1) else coroutine.yield() end end x = coroutine.wrap(f) x(3e4)`,
		`x = load(("x = y "):rep(2e4))`,
	} {
		e := engines.Default(t)
		st := e.State(tycho.Config{})
		e.Run(st, src)
		if err := refusal(e, saved(t, st), tycho.Config{Limits: api.Limits{Memory: 1 << 20}}); !errors.Is(err, api.ErrMemory) {
			t.Errorf("%s: %v", src, err)
		}
	}
}

func TestRestoreGivesNoGrant(t *testing.T) {
	for _, c := range []struct {
		with      tycho.Config
		src, want string
	}{
		{tycho.Config{Grants: tycho.GrantEnvironment}, ``, `"os.getenv"`},
		{tycho.Config{Grants: tycho.GrantProcesses}, `run = os.execute`, `does not grant`},
		{tycho.Config{Compat51: true}, ``, `does not grant`},
		{tycho.Config{Grants: tycho.GrantDebug}, `f = debug.setupvalue`, `"debug.setupvalue"`},
		{tycho.Config{Grants: tycho.GrantDebug}, `r = debug.getregistry()`, `the registry, which needs GrantDebug`},
		{tycho.Config{Grants: tycho.GrantDebug}, `debug.setmetatable(1, {})`, `type number, which needs GrantDebug`},
		{tycho.Config{Grants: tycho.GrantDebug}, `co = coroutine.create(print) debug.sethook(co, print, "l")`, `a hook, which needs GrantDebug`},
	} {
		e := engines.Default(t)
		st := e.State(c.with)
		e.Run(st, c.src+` debug, package.loaded.debug = nil`)
		file := saved(t, st)
		must(t, refusal(e, file, c.with))
		wantError(t, refusal(e, file, tycho.Config{}), c.want)
	}
}

func TestRestoreMakesUpNoGoValue(t *testing.T) {
	e := engines.Default(t)
	// This host lets scripts make Keys, and the other only hands them out.
	lax := tycho.Config{Globals: map[string]any{"key": func(Key) Key { return Key{"vault"} }}}
	st := e.State(lax)
	e.Run(st, `k = key{}`)
	file := saved(t, st)
	must(t, refusal(e, file, lax))
	wantError(t, refusal(e, file, tycho.Config{Globals: map[string]any{"key": func() Key { return Key{} }}}), "scripts cannot make one")

	type Public struct{ Secret *Unit }
	type Hidden struct {
		Secret *Unit `lua:"-"`
	}
	st = e.State(tycho.Config{Globals: map[string]any{"x": ffi.Ref(&Public{&Unit{}})}})
	e.Run(st, `secret = x.Secret`)
	wantError(t, refusal(e, saved(t, st), tycho.Config{Globals: map[string]any{"x": ffi.Ref(&Hidden{&Unit{}})}}), "x.Secret", "is now")
}

func TestRestoreGivesNoTypeOfAnotherState(t *testing.T) {
	type Vault struct{ Path string }
	members := map[string]any{"read": func(v Vault) string { return v.Path }}
	e := engines.Engine{Engine: tycho.New(tycho.Options{Types: []ffi.TypeSpec{ffi.Type[Vault](members)}}), T: t}
	admin := tycho.Config{Globals: map[string]any{"open": func() any { return Vault{"secret"} }}}
	guest := tycho.Config{Preload: map[string]any{"log": ffi.Module{"write": func(any) error { return nil }}}}
	for _, src := range []string{`x = open()`, `x = open().read`} {
		st := e.State(admin)
		e.Run(st, src+` open = nil`)
		file := saved(t, st)
		must(t, refusal(e, file, admin))
		wantError(t, refusal(e, file, guest), "nothing in Config has that type")
	}
}

// A forger changes a State as no script could. Save does not check, so the file then says the same.
type forger struct{ *host.Isolate }

func (f forger) global(name string) object.Value { return f.GetName(f.Globals, name) }

func (f forger) closure(name string) *object.Closure { return f.global(name).Closure() }

// frame returns the frame of co's body, and register the place of one of its variables.
func (f forger) frame() vm.SavedFrame { return f.AppendFrames(nil, f.global("co").Thread())[1] }

func (f forger) register(name string, offset int) *object.Value {
	frame := f.frame()
	for _, v := range frame.Function.Closure().Proto().Source.Variables {
		if v.Name == name {
			return &frame.Registers()[int(v.Reg)+offset]
		}
	}
	panic(name)
}

// rebuild gives co other frames.
func (f forger) rebuild(status object.Status, frames ...vm.SavedFrame) {
	t := f.NewEmptyCoroutine(status)
	for _, frame := range frames {
		n := 0
		if !frame.Kind.IsLua() {
			n = 1
		}
		if err := f.RestoreFrame(t, &frame, n); err != nil {
			panic(err)
		}
		if frame.Function == vm.Resume.Value() {
			frame.Args()[0] = t.Value()
		}
	}
	f.SetName(f.Globals, "co", t.Value())
}

func TestForgeriesAreRefused(t *testing.T) {
	const src = `
		local SIZE, list, count = 100, {}, 0
		function size() return SIZE end
		function first() return list[1] end
		function up() count = count + 1 end
		function make() local function self() return self end return self end
		a, b, lines = make(), make(), ("x"):gmatch(".")
		function body()
			local kept, plain = 1, 2
			function peek() return kept end
			for i = 1, 10, 3 do for k in pairs(_G) do coroutine.yield() end end
			return plain
		end
		co = coroutine.create(body)
		coroutine.resume(co)`
	bottom := vm.SavedFrame{Kind: vm.FrameBottom, State: 1}
	for _, c := range []struct {
		want  string
		forge func(f forger)
	}{
		{"never assigned", func(f forger) { f.closure("size").Box(0).Value = f.global("a") }},
		{"never assigned", func(f forger) { f.closure("first").Box(0).Value = object.Int(64) }},
		{"never assigned", func(f forger) { f.closure("a").Box(0).Value = f.global("b") }},
		{"never assigned", func(f forger) { f.register("kept", 0).Box().Value = object.True }},
		{"share their storage", func(f forger) { f.closure("up").SetBox(0, f.closure("size").Box(0)) }},
		{"share their storage", func(f forger) { *f.register("kept", 0) = f.closure("up").Box(0).Ref() }},
		{"has a number in register", func(f forger) { *f.register("kept", 0) = object.Int(64) }},
		{"has a box in register", func(f forger) { *f.register("plain", 0) = *f.register("kept", 0) }},
		{"a variable stands for a value", func(f forger) { f.SetName(f.Globals, "x", *f.register("kept", 0)) }},
		{"could not have begun", func(f forger) { *f.register("i", -3) = f.global("a") }},
		{"could not have begun", func(f forger) { *f.register("i", -2) = object.Int(9) }},
		{"could not have begun", func(f forger) { *f.register("i", -1) = object.Int(0) }},
		{"has a number in register", func(f forger) { *f.register("k", -1) = object.Int(-5) }},
		{"wrong type", func(f forger) { f.closure("lines").Box(0).Value = object.Int(64) }},
		{"wrong type", func(f forger) { f.SetName(f.Globals, "x", f.Bind(vm.Wrapped, object.Int(64)).Value()) }},
		{"wrong number of upvalues", func(f forger) { f.SetName(f.Globals, "x", vm.Wrapped.Value()) }},
		{"wrong frames", func(f forger) { f.rebuild(object.Suspended) }},
		{"cannot wait", func(f forger) { f.rebuild(object.Suspended, vm.SavedFrame{Kind: vm.FrameHost}) }},
		{"cannot wait", func(f forger) { f.rebuild(object.Active, bottom) }},
		{"cannot wait", func(f forger) { f.rebuild(object.Suspended, bottom, vm.SavedFrame{Function: f.global("body")}) }},
		{"cannot wait", func(f forger) {
			f.rebuild(object.Suspended, bottom, vm.SavedFrame{Kind: vm.FrameBuiltin, Function: f.global("print")})
		}},
		{"cannot wait", func(f forger) { f.rebuild(object.Suspended, bottom, vm.SavedFrame{Kind: vm.FrameCloser}) }},
		{"wrong arguments", func(f forger) { f.rebuild(object.Failed, vm.SavedFrame{Kind: vm.FrameCloser, State: 9}) }},
		{"in a chain", func(f forger) {
			f.rebuild(object.Active, bottom, vm.SavedFrame{Kind: vm.FrameBuiltin, Function: vm.Resume.Value()})
		}},
		{"ends with nil", func(f forger) {
			list := f.closure("first").Box(0).Value.Table()
			f.SetInt(list, 1, object.True)
			list.SetItem(0, object.Nil)
		}},
		{"shares its bytes", func(f forger) {
			list, head := f.closure("first").Box(0).Value.Table(), f.NewString(strings.Repeat("x", 2000))
			f.Set(list, head, object.True)
			longer, _ := f.Extend(head.Str(), 2001)
			list.Entries()[0].Key = longer.Value().Bits
		}},
		{"key twice", func(f forger) {
			list, long := f.closure("first").Box(0).Value.Table(), strings.Repeat("x", 2000)
			f.Set(list, f.NewString(long), object.True)
			f.Set(list, f.NewString(long+"y"), object.True)
			list.Entries()[1].Key, list.Entries()[1].Value = f.NewString(long).Bits, object.Nil
		}},
		{"key twice", func(f forger) {
			list := f.closure("first").Box(0).Value.Table()
			f.SetInt(list, -1, object.True)
			f.SetInt(list, -2, object.True)
			list.Entries()[1].Key = list.Entries()[0].Key
		}},
	} {
		e := engines.Default(t)
		st, prog := e.State(tycho.Config{}), e.Program(src)
		_, err := st.Run(t.Context(), prog)
		must(t, err)
		must(t, refusal(e, saved(t, st), tycho.Config{}))
		s := testhooks.Isolate(st)
		must(t, s.Access(func() { c.forge(forger{s}) }))
		file := saved(t, st)
		wantError(t, refusal(e, file, tycho.Config{}), "malformed", c.want)
		runtime.KeepAlive(prog) // or the Engine may forget it, and take the chunk from the save
		if c.want != "never assigned" {
			wantError(t, refusal(engines.Default(t), file, tycho.Config{}), "malformed", c.want)
			continue
		}
		// The optimizer assumes no such thing of a chunk that it has only from a save.
		var outcomes []string
		for _, mode := range []jit.Mode{jit.Off, jit.Eager} {
			cold := engines.Engine{Engine: tycho.New(tycho.Options{JIT: jit.Options{Mode: mode}}), T: t}
			twin, _ := restored(cold, file, tycho.Config{})
			outcomes = append(outcomes, cold.Run(twin, `
				local seen
				for i = 1, 50 do seen = ("%s %s %s %s"):format(type(size()), (pcall(first)), a() == b, peek()) end
				return seen`).String())
		}
		if outcomes[0] != outcomes[1] {
			t.Errorf("interpreted and compiled: %q", outcomes)
		}
	}
}

// The record of links is trusted, and so must not come from a save.
func TestForgedLinksAreIgnored(t *testing.T) {
	e := engines.Default(t)
	st := e.State(configOf(newWorld()))
	e.Run(st, `links = {} for i = 1, 5000 do links[i] = 64 end`)
	s := testhooks.Isolate(st)
	must(t, s.Access(func() { s.SetName(s.Registry, "_LINKZ", s.GetName(s.Globals, "links")) }))
	code, data, err := save.Unseal(saved(t, st))
	must(t, err)
	twin, _ := restored(e, save.Seal(code, bytes.ReplaceAll(data, []byte("_LINKZ"), []byte("_LINKS"))), configOf(newWorld()))
	e.Run(twin, `world.units[1].target = world.units[2]`)
}

// resealed returns a save whose checksums are all right, those of its chunks too.
func resealed(code, data []byte) []byte {
	const sizeAt = 31 + len("Tycho") + 1 // in a chunk
	code = slices.Clone(code)
	for rest := code; ; rest = rest[1:] {
		at := bytes.Index(rest, []byte(bytecode.Signature))
		if at < 0 || len(rest)-at < sizeAt+8+4 {
			return save.Seal(code, data)
		}
		rest = rest[at:]
		if size, body := binary.LittleEndian.Uint64(rest[sizeAt:]), rest[sizeAt+8:]; size <= uint64(len(body)-4) {
			binary.LittleEndian.PutUint32(body[size:], crc32.ChecksumIEEE(body[:size]))
		}
	}
}

// A target is an Engine that has the game compiled and warm, with the sections of a save of it.
type target struct {
	*tycho.Engine
	game       *tycho.State
	code, data []byte
}

func newTarget(t testing.TB) target {
	e := engines.Engine{Engine: tycho.New(tycho.Options{JIT: jit.Options{Mode: jit.Eager, Threshold: 30}}), T: t}
	st, keep := startGame(e, gameConfig())
	code, data, err := save.Unseal(saved(t, st, keep...))
	must(t, err)
	return target{e.Engine, st, code, data}
}

// attack restores a forged save, and runs all that it can of it. It reports whether it was accepted.
func (e target) attack(t *testing.T, code, data []byte) bool {
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Second)
	defer cancel()
	survive := func(err error) {
		if p, ok := errors.AsType[*api.Panic](err); ok {
			t.Fatalf("%v\n%s", p, p.Stack)
		} else if errors.Is(err, context.DeadlineExceeded) {
			t.Fatal(err)
		}
	}
	w := newWorld()
	cfg := gameConfig()
	cfg.Globals["shown"] = w
	st, kept, err := e.Restore(bytes.NewReader(resealed(code, data)), cfg)
	if survive(err); err != nil {
		return false
	}
	_, _, err = st.Fork()
	survive(err)
	for _, v := range kept {
		_, _, err := v.Coroutine().Resume(ctx)
		survive(err)
		_, err = v.Function().Call(ctx)
		survive(err)
	}
	survive(st.Save(io.Discard, kept...))
	must(t, vm.Verify(testhooks.Isolate(st).State))
	survive(st.Close(ctx))
	if u := w.Units[0]; u.Pos != (Vec{1, 1}) || u.Labels != nil {
		t.Fatalf("read-only data has changed: %+v", u)
	}
	return true
}

func TestMutationsDoNoHarm(t *testing.T) {
	e, random, accepted, tries := newTarget(t), rand.New(rand.NewPCG(1, 2)), 0, *mutations
	if testing.Short() {
		tries /= 10
	}
	for i := range tries {
		code, data := slices.Clone(e.code), slices.Clone(e.data)
		section := data
		if i%8 == 0 {
			section = code
		}
		for range 1 + random.IntN(2) {
			// A name that has changed is refused or harmless, so letters are mostly left alone.
			at := random.IntN(len(section))
			for try := 0; try < 4 && strings.ContainsRune("abcdefghijklmnopqrstuvwxyz._", rune(section[at])); try++ {
				at = random.IntN(len(section))
			}
			section[at] = [...]byte{section[at] + 1, section[at] - 1, byte(random.IntN(24)), byte(random.Uint32())}[random.IntN(4)]
		}
		if e.attack(t, code, data) {
			accepted++
		}
	}
	if accepted < tries/50 || accepted == tries {
		t.Errorf("%d of %d were accepted", accepted, tries)
	}
}

func FuzzRestore(f *testing.F) {
	e := newTarget(f)
	f.Add(e.code, e.data)
	// Copies that have slices, maps and pointers.
	small := engines.Engine{Engine: e.Engine, T: f}
	st := small.State(gameConfig())
	keep := small.Run(st, `
		local elf, orc, scout, seen = table.remove(world.units), table.remove(world.units), world:Scout(), shown.units[1]
		return function() elf.labels.a, orc.route[1].x, orc.target.pos.x = scout.route[1].x .. seen.name, 2, 3 end`)
	code, data, err := save.Unseal(saved(f, st, keep))
	must(f, err)
	f.Add(code, data)
	f.Fuzz(func(t *testing.T, code, data []byte) { e.attack(t, code, data) })
}
