// Package profiler finds where the scripts of an Engine spend their time, and why.
//
//	p, err := profiler.Start(eng)
//	// run scripts
//	p.Stop()
//	err = p.WritePprof(file)
//	err = p.Explain(os.Stderr, os.ReadFile)
//
// A profile covers all States of the Engine, those of Pools, rules, Prepare and Eval too. It
// measures elapsed time while they run, so a Go function that waits counts, and an
// idle State does not. It deoptimizes nothing. docs/profiling.md tells more.
package profiler

import (
	"errors"
	"sync"
	"time"

	"github.com/tycho-lua/tycho"
	"github.com/tycho-lua/tycho/internal/embed"
	"github.com/tycho-lua/tycho/internal/runtime/vm"
)

// A Profile is what the States of an Engine did between Start and Stop. It is safe
// for concurrent use. It keeps the code of the functions in it alive.
type Profile struct {
	stop      sync.Once
	sampler   *vm.Sampler
	record    *record
	optimizes bool // the Engine has a JIT
	start     time.Time
	duration  time.Duration
}

// Start starts to profile eng, whose States may be running. It fails if eng is
// being profiled already. The caller must stop the Profile.
func Start(eng *tycho.Engine) (*Profile, error) {
	e := (*embed.Engine)(eng).VM()
	p := &Profile{record: newRecord(), optimizes: e.Optimizes(), start: time.Now()}
	if p.sampler = e.StartSampler(p.record); p.sampler == nil {
		return nil, errors.New("the Engine is being profiled already")
	}
	return p, nil
}

// Stop ends the profile, after which the Engine can have another. A second Stop does nothing.
func (p *Profile) Stop() {
	p.stop.Do(func() {
		p.sampler.Stop()
		p.duration = time.Since(p.start)
		p.record.finish()
	})
}
