package dap_test

import (
	"runtime"
	"strings"
	"testing"

	protocol "github.com/google/go-dap"

	"github.com/tycho-lua/tycho"
	"github.com/tycho-lua/tycho/internal/testing/daptest"
)

// On any host, some of these clients are on another kind of system.
func TestPathsOfEachKindOfClient(t *testing.T) {
	for _, c := range []struct{ format, cwd, source, shown string }{
		{"path", `C:\Games\My Mod`, `c:\games\my mod\MODS\a.lua`, `C:\Games\My Mod\mods\a.lua`},
		{"path", `C:/Games/old/../`, `C:\Games\mods\a.lua`, `C:\Games\mods\a.lua`},
		{"path", `D:\`, `d:/mods/a.lua`, `D:\mods\a.lua`},
		{"path", `\\localhost\absent\game`, `\\localhost\absent\game\mods\a.lua`, `\\localhost\absent\game\mods\a.lua`},
		{"path", `/home/dev/game/`, `/home/dev/game/mods/a.lua`, `/home/dev/game/mods/a.lua`},
		{"path", `file:///home/dev/my%20game`, `/home/dev/my game/mods/a.lua`, `/home/dev/my game/mods/a.lua`},
		{"uri", `file:///home/dev/my%20game`, `file://localhost/home/dev/my%20game/mods/a.lua`, `file:///home/dev/my%20game/mods/a.lua`},
		{"uri", `file:///C:/Games`, `file:///c%3A/Games/mods/a.lua`, `file:///C:/Games/mods/a.lua`},
		{"uri", `C:\Games`, `file:/C:/Games/mods/a.lua`, `file:///C:/Games/mods/a.lua`},
	} {
		t.Run(c.format+" "+c.cwd, func(t *testing.T) {
			h := newHost(t)
			editor := h.connect()
			editor.Initialize(args{"pathFormat": c.format})
			editor.Do("attach", args{"cwd": c.cwd})
			editor.Break(c.source, 2, "")
			editor.Do("configurationDone", nil)
			st, prog := h.state("mod", tycho.Config{}), must(h.engine.Compile("./mods/a.lua", []byte(twoLines)))
			ended := make(chan error)
			go func() {
				_, err := st.Run(t.Context(), prog)
				ended <- err
			}()
			source := editor.Stopped("breakpoint").Source
			want(t, source.Name+" "+source.Path, "a.lua "+c.shown)
			editor.Do("continue", daptest.Script)
			want(t, <-ended, nil)
		})
	}
}

func TestABreakpointThatCannotBeHitIsNotVerified(t *testing.T) {
	foreign := `C:\Games\a.lua`
	if runtime.GOOS == "windows" {
		foreign = "/home/dev/a.lua"
	}
	c := newHost(t).connect()
	c.Initialize(nil)
	c.Refused("attach", args{"cwd": "sftp://server/game"}, "want a file: URI")
	c.Do("attach", nil)
	if b := c.SetBreakpoints(foreign, protocol.SourceBreakpoint{Line: 1})[0]; b.Verified || !strings.Contains(b.Message, `"cwd"`) {
		t.Errorf("the breakpoint is %+v", b)
	}
}
