// Command gen writes the generated interpreter of each CPU to the current folder.
package main

import (
	"log"
	"os"

	"github.com/tycho-lua/tycho/jit/internal/amd64"
	"github.com/tycho-lua/tycho/jit/internal/arm64"
	"github.com/tycho-lua/tycho/jit/internal/codegen"
	"github.com/tycho-lua/tycho/jit/internal/interp"
)

func main() {
	for file, target := range map[string]codegen.Target{"amd64.bin": amd64.Target(), "arm64.bin": arm64.Target()} {
		image, err := interp.Generate(target)
		if err == nil {
			err = os.WriteFile(file, image, 0o666)
		}
		if err != nil {
			log.Fatalf("%s: %v", file, err)
		}
	}
}
