package tycho_test

import (
	"bytes"
	"strings"
	"testing"

	"github.com/tycho-lua/tycho"
	"github.com/tycho-lua/tycho/api"
	"github.com/tycho-lua/tycho/lang"
)

var versions = []lang.Version{lang.Lua54, lang.Lua51, lang.Lua55}

// runIn returns the results of source in st.
func runIn(t *testing.T, eng *tycho.Engine, st *tycho.State, source string, args ...any) []api.Value {
	t.Helper()
	prog, err := eng.Compile("main.lua", []byte(source))
	if err != nil {
		t.Fatal(err)
	}
	results, err := st.Run(t.Context(), prog, args...)
	if err != nil {
		t.Fatal(err)
	}
	return results
}

func TestDumpsAndSavesKeepToTheirVersion(t *testing.T) {
	cfg := tycho.Config{Grants: tycho.GrantBinaryChunks}
	for _, from := range versions {
		eng := tycho.New(tycho.Options{Language: from})
		st, err := eng.NewState(cfg)
		if err != nil {
			t.Fatal(err)
		}
		results := runIn(t, eng, st, `function f() return 1 end return _VERSION, string.dump(f)`)
		if got := results[0].String(); got != from.String() {
			t.Errorf("_VERSION is %q, want %q", got, from)
		}
		var save bytes.Buffer
		if err := st.Save(&save); err != nil {
			t.Fatal(err)
		}
		for _, to := range versions {
			other := tycho.New(tycho.Options{Language: to})
			_, dumpErr := other.Compile("f.luac", []byte(results[1].String()))
			_, _, saveErr := other.Restore(bytes.NewReader(save.Bytes()), cfg)
			cause := "is of " + from.String() + ", and this Engine runs " + to.String()
			for _, err := range []error{dumpErr, saveErr} {
				if (err == nil) != (from == to) || err != nil && !strings.Contains(err.Error(), cause) {
					t.Errorf("from %s to %s: got %v", from, to, err)
				}
			}
		}
	}
}

func TestUnknownLanguage(t *testing.T) {
	_, err := tycho.New(tycho.Options{Language: 51}).NewState(tycho.Config{})
	if err == nil || !strings.Contains(err.Error(), "Options.Language is 51") {
		t.Errorf("got %v", err)
	}
}
