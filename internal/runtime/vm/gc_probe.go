package vm

import "time"

// A probe finds the weak values that the host has dropped (object/weak_view_values.go). It waits for
// Go's collector, which has all of the host's heap to mark, so this file sees to it that probes are few.

type probePacer struct {
	// survived is the HostValues that the last probe left.
	survived int64
	// notBefore keeps the probes that nothing has asked for to a small share of the time.
	notBefore time.Time
	// fruitless counts the calls of collectgarbage since a probe last freed half of what it doubted.
	fruitless int
}

func (s *State) hasHostValues() bool { return s.HostValues > 0 && s.Host != nil }

// probe takes a function that runs a whole collection.
func (s *State) probe(collect func()) { s.probeAwaiting(collect, s.Host.AwaitGoCollector) }

func (s *State) probeAwaiting(collect, await func()) {
	const timeShare = 50
	start, before := time.Now(), s.HostValues
	s.Probe(func() { s.timed(collect) }, await)
	s.probes.survived, s.probes.notBefore = s.HostValues, start.Add(timeShare*time.Since(start))
	if s.HostValues <= before/2 {
		s.probes.fruitless = 0
	}
}

func (s *State) probeIfGrown(collect func()) {
	const least = 16 << 20
	if s.hasHostValues() && s.HostValues >= least+2*s.probes.survived && (s.deterministic || s.ProbeIsCheap()) {
		s.probe(collect)
	}
}

// ProbeIsCheap reports whether another probe would keep them to a small share of the time.
func (s *State) ProbeIsCheap() bool { return time.Now().After(s.probes.notBefore) }

// CollectWeakValues runs a whole collection, and no finalizers. It is a probe if there is
// a function to await Go's collector.
func (s *State) CollectWeakValues(await func()) {
	if await != nil {
		s.probeAwaiting(s.Collect, await)
	} else {
		s.timed(s.Collect)
	}
}

// probeAsAsked must follow the collection of collectgarbage, which some scripts call in each frame.
func (s *State) probeAsAsked(collect func()) {
	const first, thenEvery = 8, 256
	if !s.hasHostValues() {
		return
	}
	if s.probes.fruitless++; s.probes.fruitless <= first || s.probes.fruitless%thenEvery == 0 {
		s.probe(collect)
	}
}
