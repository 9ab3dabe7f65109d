// Config loads typed configuration from Lua, with modules that are built into the
// program. From the repository's root:
//
//	go run ./examples/config -stage production [file.lua]
package main

import (
	"context"
	"embed"
	"flag"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"time"

	"github.com/tycho-lua/tycho"
	"github.com/tycho-lua/tycho/api"
)

//go:embed conf
var builtIn embed.FS

// App is the configuration of the program.
type App struct {
	Name     string        `lua:"name,required"`
	Timeout  time.Duration `lua:"timeout"`
	LogLevel slog.Level    `lua:"log_level"`
	TLS      TLS           `lua:"tls"`
	Backends []Backend     `lua:"backends"`
}

// TLS says how the program serves.
type TLS struct {
	Enabled bool   `lua:"enabled"`
	Cert    string `lua:"cert"`
}

// A Backend is a server to forward to.
type Backend struct {
	Host string `lua:"host,required"`
	Port uint16 `lua:"port"`
}

// load evaluates a file, or the built-in configuration if file is "".
func load(ctx context.Context, file, stage string) (App, error) {
	modules, err := fs.Sub(builtIn, "conf")
	if err != nil {
		return App{}, err
	}
	read := os.ReadFile
	if file == "" {
		read, file = builtIn.ReadFile, "conf/app.lua"
	}
	source, err := read(file)
	if err != nil {
		return App{}, err
	}
	prog, err := tycho.New(tycho.Options{}).Compile(file, source)
	if err != nil {
		return App{}, err
	}
	// What the file does not set stays as it is here.
	app := App{Timeout: time.Minute, TLS: TLS{Cert: "server.pem"}}
	err = tycho.EvalInto(ctx, prog, tycho.Config{
		Globals: map[string]any{"stage": stage},
		Modules: modules,
		Limits:  api.Limits{Steps: 1_000_000},
	}, &app)
	return app, err
}

func main() {
	stage := flag.String("stage", "test", "`name` of the stage to configure")
	flag.Parse()
	app, err := load(context.Background(), flag.Arg(0), *stage)
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	fmt.Printf("%+v\n", app)
}
