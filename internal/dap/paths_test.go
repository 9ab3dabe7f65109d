package dap

import (
	"path/filepath"
	"testing"
)

func TestURIOfAShare(t *testing.T) {
	const uri, path = "file://server/share/my%20mod/a.lua", `\\server\share\my mod\a.lua`
	for _, text := range []string{uri, path} {
		if p, err := parsePath(text); err != nil || p.uri() != uri || p.String() != path {
			t.Errorf("%s gives %s, %s and %v", text, p, p.uri(), err)
		}
	}
}

func TestCaseMattersOnlyInWindowsPaths(t *testing.T) {
	for root, wantSame := range map[filePath]bool{{"C:", "/absent"}: true, {"", "/absent"}: false} {
		if same := root.join("a.lua").identity() == root.join("A.lua").identity(); same != wantSame {
			t.Errorf("in %s, a.lua and A.lua are the same: %v", root, same)
		}
	}
}

func TestAbsoluteChunkNamesForAClientOnAnotherSystem(t *testing.T) {
	f := files{root: filePath{"C:", "/game"}}
	if f.root.isNative() {
		f.root.volume = ""
	}
	outside, _ := parsePath("../a.lua")
	for name, want := range map[string]filePath{"mods/a.lua": f.root.join("mods/a.lua"), "../a.lua": outside} {
		absolute, _ := filepath.Abs(name)
		if got, _ := f.path("@" + absolute); got != want {
			t.Errorf("%s is at %s, want %s", absolute, got, want)
		}
	}
}
