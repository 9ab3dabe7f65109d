package stdlib

import (
	"os"

	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/internal/runtime/vm"
)

var (
	osLibrary = newLibrary("os",
		function("os.clock", func(s *vm.State) vm.Results { return s.Return1(object.Float(processorTime().Seconds())) }),
		function("os.date", osDate),
		function("os.difftime", func(s *vm.State) vm.Results {
			return s.Return1(object.Float(float64(s.CheckInt(1)) - float64(s.CheckInt(2))))
		}),
		function("os.time", osTime),
	)
	osFiles       = newLibrary("os", function("os.remove", osRemove), function("os.rename", osRename), function("os.tmpname", osTmpname))
	osProcesses   = newLibrary("os", function("os.execute", osExecute), function("os.exit", osExit))
	osEnvironment = newLibrary("os", function("os.getenv", osGetenv), function("os.setlocale", osSetlocale))
)

func openOS(s *vm.State, cfg *Config) {
	t := osLibrary.open(s, 0)
	if cfg.Files {
		osFiles.addTo(s, t)
	}
	if cfg.Processes {
		osProcesses.addTo(s, t)
	}
	if cfg.Environment {
		osEnvironment.addTo(s, t)
	}
}

func osRemove(s *vm.State) vm.Results {
	s.Spend(systemCallSteps)
	name := s.CheckString(1)
	return fileResult(s, os.Remove(name), name+": ")
}

func osRename(s *vm.State) vm.Results {
	s.Spend(systemCallSteps)
	return fileResult(s, renameFile(s.CheckString(1), s.CheckString(2)), "")
}

func osTmpname(s *vm.State) vm.Results {
	s.Spend(systemCallSteps)
	file, err := os.CreateTemp("", "lua_")
	if err != nil {
		s.Errorf("unable to generate a unique filename")
	}
	file.Close()
	return s.Return1(s.NewString(file.Name()))
}

func osGetenv(s *vm.State) vm.Results {
	if value, ok := os.LookupEnv(s.CheckString(1)); ok {
		return s.Return1(s.NewString(value))
	}
	return s.Return1(object.Nil)
}

// Only the C locale exists, which is also the native one.
func osSetlocale(s *vm.State) vm.Results {
	locale := s.OptString(1, "")
	checkOption(s, 2, s.OptString(2, "all"), "all", "collate", "ctype", "monetary", "numeric", "time")
	if locale == "" || locale == "C" || locale == "POSIX" {
		return s.Return1(object.Char('C'))
	}
	return s.Return1(object.Nil)
}
