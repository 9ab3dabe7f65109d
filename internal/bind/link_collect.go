package bind

import (
	"math"
	"slices"

	"github.com/tycho-lua/tycho/internal/host"
	"github.com/tycho-lua/tycho/internal/runtime/object"
)

// Twins, and links in cells, cannot sleep. A script that makes one in each call would pile up the old
// ones with their Go memory, and store to them all. So between calls there is now and then a trial
// (link_trial.go), which drops those that neither the script nor the host has. This file says when.
// Only a probe tells what the host has dropped, and that waits for Go's collector.

// mayTryLinks reports whether there can be a trial. A Pool drops all links anyway, and what a
// deterministic State does must not depend on collections.
func mayTryLinks(s *host.Isolate) bool {
	return !s.Pooled && !s.Deterministic() && !s.GC.Stopped && s.Context().Err() == nil
}

func linksOf(list *object.Table, wanted func(*object.Userdata) bool) (links []*object.Userdata) {
	for _, link := range list.Items() {
		if wanted(link.Userdata()) {
			links = append(links, link.Userdata())
		}
	}
	return links
}

// twinBytes returns about what the twins of links take. The host may be at work on them by now,
// so it must not look at them.
func twinBytes(links *object.Table) (bytes int64) {
	for _, marker := range linksOf(links, isTwinMarker) {
		bytes += marker.User.Table().GetInt(twinBytesKey).Int()
	}
	return bytes
}

// noteGrowth keeps the bytes that group has for its twin v up with its length.
func (v view) noteGrowth(group *object.Table) {
	var size uintptr
	switch v.codec.kind {
	case kindSlice:
		size = uintptr(v.value().Len()) * v.codec.elem.typ.Size()
	case kindMap:
		size = 2 * uintptr(v.value().Len()) * (v.codec.key.typ.Size() + v.codec.elem.typ.Size())
	}
	if int64(size) > group.GetInt(twinBytesKey).Int() {
		v.s.SetInt(group, twinBytesKey, object.Int(int64(size)))
	}
}

// dropDeadTwins keeps the memory of dead twins to that of the live ones, and about the memory limit.
func dropDeadTwins(s *host.Isolate, links *object.Table) {
	const fewTwins, leastCollected, leastProbed = 16, 128 << 10, 16 << 20
	limit, added := s.Limits.Memory, links.GetInt(newTwinBytesKey).Int()
	if limit == 0 {
		limit = 16 * leastProbed
	}
	if added < max(leastCollected, s.InUse()/4) || links.Len < fewTwins && added < limit/4 || !mayTryLinks(s) {
		return
	}
	doubtful := twinBytes(links) - 2*links.GetInt(probedTwinBytesKey).Int()
	if doubtful >= limit/2 || doubtful >= leastProbed && s.ProbeIsCheap() {
		probeLinks(s, links)
	} else {
		tryLinks(s, links, linksOf(links, isTwinMarker), nil)
	}
}

// probeLinks drops the links whose places nobody has. It makes those that are left, and awake, Lasting.
// It reports whether it has dropped any.
func probeLinks(s *host.Isolate, links *object.Table) (dropped bool) {
	// A link that could sleep, but does not, would keep the places of others.
	awake := linksOf(links, func(u *object.Userdata) bool { return !sleeps(u) })
	all := slices.Concat(awake, awakeCopies(links))
	if len(all) == 0 {
		return false
	}
	// The script is done, so a deadline that passes now must not fail its call. Nothing is learnt then.
	gaveUp := false
	tryLinks(s, links, all, func() { gaveUp = !s.TryAwaitGoCollector() })
	var alive, dead int
	for _, u := range awake {
		if u.Key == 0 {
			dead++
		} else if u.Small&object.Lasting == 0 && !gaveUp {
			s.Barrier(&u.Header)
			u.Small |= object.Lasting
			alive++
		}
	}
	s.SetInt(links, shortLivedKey, object.Bool(dead > alive || gaveUp))
	s.SetInt(links, probedTwinBytesKey, object.Int(twinBytes(links)))
	return slices.ContainsFunc(all, func(u *object.Userdata) bool { return u.Key == 0 })
}

// limitAwakeLinks takes the links that cannot sleep. It keeps those that are in use, in up to a quarter
// of the memory limit.
func limitAwakeLinks(s *host.Isolate, links *object.Table, awake []*object.Userdata) {
	const bytesForEach = 2 * bytesPerLink // with the views and cells that it keeps
	most := math.MaxInt32
	if s.Limits.Memory > 0 {
		most = int(min(max(s.Limits.Memory/4/bytesForEach, maxAwakeLinks), math.MaxInt32))
	}
	untried := slices.DeleteFunc(slices.Clone(awake), func(u *object.Userdata) bool { return u.Small&object.Lasting != 0 })
	// While links turn out to be alive, a probe each time that they double costs little. But a host that
	// streams values through a script must not wait for Go's collector after each few thousand.
	switch room := max(len(awake)-len(untried), maxAwakeLinks); {
	case len(untried) <= maxAwakeLinks || s.Pooled:
	case most > maxAwakeLinks && mayTryLinks(s) && (s.ProbeIsCheap() || len(untried) > room && !links.GetInt(shortLivedKey).Truthy()):
		probeLinks(s, links)
	default:
		thinOut(s, links, untried, room)
	}
	thinOut(s, links, slices.DeleteFunc(awake, func(u *object.Userdata) bool { return u.Key == 0 }), most)
}
