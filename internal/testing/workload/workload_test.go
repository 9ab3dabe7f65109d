package workload

import (
	"flag"
	"os"
	"path/filepath"
	"testing"

	"github.com/tycho-lua/tycho/internal/testing/reflua"
	"github.com/tycho-lua/tycho/internal/testing/reflua/reftest"
)

const root = "../../.."

var update = flag.Bool("update", false, "rewrite testdata/small from reference Lua")

func TestCatalogIsComplete(t *testing.T) {
	all, err := Load(root)
	if err != nil {
		t.Fatal(err)
	}
	if files, _ := filepath.Glob(root + "/bench/workloads/*.lua"); len(files) != len(all) {
		t.Errorf("%d files, but %d workloads in the catalog", len(files), len(all))
	}
	for _, w := range all {
		if w.NeedsIntegers != (w.Name == "hash-compress") {
			t.Errorf("%s: NeedsIntegers is %v", w.Name, w.NeedsIntegers)
		}
	}
}

func TestSmallOutputsAreReferenceLuas(t *testing.T) {
	all, err := LoadSmall(root)
	if err != nil {
		t.Fatal(err)
	}
	lua := reftest.Lua(t)
	for _, w := range all {
		t.Run(w.Name, func(t *testing.T) {
			got, err := reflua.Run(t.Context(), lua, w.Source)
			if err == nil && *update {
				err = os.WriteFile(filepath.Join(root, "testdata", "small", w.Name+".out"), []byte(got), 0o666)
			} else if got != w.Want {
				t.Errorf("reference Lua prints %q, but the file has %q", got, w.Want)
			}
			if err != nil {
				t.Fatal(err)
			}
		})
	}
}
