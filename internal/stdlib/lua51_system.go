package stdlib

import (
	"os"
	"strings"
	"syscall"
	"time"

	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/internal/runtime/vm"
)

// The members of os, io and files that Lua 5.1 has otherwise, by the grant that they need.
var (
	os51 = newLibrary("os",
		function("os.date", osDate51),
		function("os.difftime", func(s *vm.State) vm.Results {
			return returnFloat(s, float64(s.CheckInt(1))-float64(s.OptInt(2, 0)))
		}),
		function("os.time", osTime51),
	)
	osFiles51 = newLibrary("os", function("os.rename", func(s *vm.State) vm.Results {
		s.Spend(systemCallSteps)
		return fileResult(s, renameFile(s.CheckString(1), s.CheckString(2)), s.CheckString(1)+": ")
	}))
	osProcesses51 = newLibrary("os", function("os.execute", osExecute51), function("os.exit", func(s *vm.State) vm.Results {
		s.Abort(&vm.Exit{Status: int(int32(s.OptInt(1, 0)))})
		return 0
	}))

	io51 = newLibrary("io",
		function("io.close", closing51(ioClose)),
		function("io.input", opening51(defaultInput.access, "r")),
		function("io.output", opening51(defaultOutput.access, "w")),
		function("io.lines", ioLines51),
		function("io.read", func(s *vm.State) vm.Results { return readFile51(s, defaultInput.stream(s), 1) }),
		function("io.write", func(s *vm.State) vm.Results { return writeFile(s, defaultOutput.stream(s), object.True, 1) }),
	)
	ioFiles51 = newLibrary("io", function("io.open", ioOpen51))

	fileMethods51 = fileMethods.revised("",
		function("file.close", closing51(func(s *vm.State) vm.Results { return closeFile(s, checkOpenFile(s, 1)) })),
		function("file.lines", func(s *vm.State) vm.Results {
			checkOpenFile(s, 1)
			return s.Return1(s.Bind(nextLine, s.Arg(1), object.False).Value())
		}),
		function("file.read", func(s *vm.State) vm.Results { return readFile51(s, checkOpenFile(s, 1), 2) }),
		function("file.write", func(s *vm.State) vm.Results { return writeFile(s, checkOpenFile(s, 1), object.True, 2) }),
	)
)

func openSystem51(s *vm.State, cfg *Config) {
	revise := func(granted bool, l *library) {
		if granted {
			l.addTo(s, s.GetString(loaded(s), l.name).Table())
		}
	}
	openOS(s, cfg)
	openIO(s, cfg)
	revise(true, os51)
	revise(cfg.Files, osFiles51)
	revise(cfg.Processes, osProcesses51)
	revise(cfg.hasIO(), io51)
	revise(cfg.Files, ioFiles51)
	if cfg.hasIO() { // the metatable of files has their methods itself
		meta := s.GetString(s.Registry, fileKey).Table()
		fileMethods51.addTo(s, meta)
		s.SetString(meta, object.EventIndex.Key(), meta.Value(), object.Literal)
		s.SetString(meta, object.EventName.Key(), object.Nil, object.Literal)
		s.SetString(meta, object.EventClose.Key(), object.Nil, object.Literal)
	}
}

// closing51 drops the status of a command, which Lua 5.1 does not report when it closes a pipe.
func closing51(closeArg vm.Func) vm.Func {
	return func(s *vm.State) vm.Results {
		n := closeArg(s)
		if n == 3 && s.Results(3)[1].Tag == object.TagString {
			if how := s.Results(3)[1].Str().Text(); how == "exit" || how == "signal" {
				return s.Return1(object.True)
			}
		}
		return n
	}
}

// openArg51 opens the file that the first argument names, and puts it in that argument's place.
func openArg51(s *vm.State, mode string) {
	name := s.CheckString(1)
	flags, _ := openFlags(mode)
	f, err := openStream(s, name, flags)
	if err != nil {
		s.ArgError(1, "%s: %s", name, errnoText(err))
	}
	s.Args()[0] = newFile(s, f)
}

func opening51(access vm.Func, mode string) vm.Func {
	return func(s *vm.State) vm.Results {
		if v := s.Arg(1); v.Tag == object.TagString || v.IsNumber() {
			openArg51(s, mode)
		}
		return access(s)
	}
}

func ioLines51(s *vm.State) vm.Results {
	if s.Arg(1).IsNil() {
		defaultInput.stream(s)
		return s.Return1(s.Bind(nextLine, defaultInput.value(s), object.False).Value())
	}
	openArg51(s, "r")
	return s.Return1(s.Bind(nextLine, s.Arg(1), object.True).Value())
}

// ioOpen51 takes the modes that C's fopen does, which ignores letters that it does not know.
func ioOpen51(s *vm.State) vm.Results {
	name, mode := s.CheckString(1), s.OptString(2, "r")
	flags, ok := openFlags(mode[:min(len(mode), 1)])
	if !ok {
		return fileResult(s, syscall.EINVAL, name+": ")
	} else if strings.Contains(mode, "+") {
		flags = flags&^os.O_WRONLY | os.O_RDWR
	}
	f, err := openStream(s, name, flags)
	if err != nil {
		return fileResult(s, err, name+": ")
	}
	return s.Return1(newFile(s, f))
}

// readFile51 insists on the '*' of a format.
func readFile51(s *vm.State, f *stream, first int) vm.Results {
	for i := first; i <= s.NumArgs(); i++ {
		tick(s, i, itemsPerStep)
		switch v := s.Arg(i); {
		case v.IsNumber():
			s.Args()[i-1] = object.Int(s.CheckInt(i))
		case v.Tag != object.TagString || !strings.HasPrefix(v.Str().Text(), "*"):
			s.ArgError(i, "invalid option")
		case strings.HasPrefix(v.Str().Text(), "*L"):
			s.ArgError(i, "invalid format")
		}
	}
	return readFile(s, f, first)
}

// osExecute51 returns the status as C's system does.
func osExecute51(s *vm.State) vm.Results {
	n := osExecute(s)
	results := s.Results(3)
	switch {
	case n == 1 && results[0].Truthy():
		return returnInt(s, 1)
	case n == 1:
		return returnInt(s, 0)
	case results[1].Str().Text() == "exit" && directorySeparator == "/":
		return returnInt(s, int(results[2].Int())<<8)
	case results[1].Str().Text() == "exit" || results[1].Str().Text() == "signal":
		return s.Return1(results[2])
	}
	return returnInt(s, -1)
}

// osTime51 takes a field that is no number for a missing one, and leaves the table as it is.
func osTime51(s *vm.State) vm.Results {
	if s.Arg(1).IsNil() {
		return osTime(s)
	}
	table := s.CheckAnyTable(1)
	read := func(name string) Value {
		if table.Tag != object.TagTable {
			return s.RawGet(table, s.NewString(name)) // a struct may lack the optional fields
		}
		return s.Index(table, s.NewString(name))
	}
	const required = -1
	field := func(name string, otherwise int) int {
		if n, ok := s.ToInteger(read(name)); ok {
			return int(int32(n))
		} else if otherwise == required {
			s.Errorf("field '%s' missing in date table", name)
		}
		return otherwise
	}
	second, minute, hour := field("sec", 0), field("min", 0), field("hour", 12)
	day, month, year := field("day", required), field("month", required), field("year", required)
	reading := time.Date(year, time.Month(month), day, hour, minute, second, 0, time.UTC)
	t := onClock(reading, localZone())
	if saving := read("isdst"); !saving.IsNil() {
		if saving.Truthy() != t.IsDST() {
			s.Spend(seasonSteps)
		}
		t = inSeason(reading, t.Location(), saving.Truthy())
	}
	if !representable(t) || t.Unix() == -1 {
		return s.Return1(object.Nil)
	}
	return s.Return1(object.Narrowed(float64(t.Unix())))
}

// osDate51 gives nil for a time out of range, and copies a conversion that it does not know.
func osDate51(s *vm.State) vm.Results {
	format := untilNUL(s.OptString(1, "%c"))
	if seconds := s.OptInt(2, 0); seconds < -1<<55 || seconds > 1<<55 {
		return s.Return1(object.Nil)
	}
	const known = "aAbBcCdDeFgGhHIjmMnprRStTuUVwWxXyYzZ%"
	b := newBuffer(s)
	for {
		s.Spend(1)
		plain, rest, found := strings.Cut(format, "%")
		if b.add(plain); !found {
			break
		}
		if b.addByte('%'); rest == "" || !strings.Contains(known, rest[:1]) {
			b.addByte('%')
			format = rest
		} else {
			b.addByte(rest[0])
			format = rest[1:]
		}
	}
	if escaped := b.finish(); s.NumArgs() > 0 {
		s.Args()[0] = escaped
	}
	return osDate(s)
}
