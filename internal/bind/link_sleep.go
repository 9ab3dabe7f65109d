package bind

import (
	"github.com/tycho-lua/tycho/internal/host"
	"github.com/tycho-lua/tycho/internal/runtime/object"
)

// A link keeps the memory of its places alive, and nothing tells when the host drops one. So when
// a call leaves a State with many links, they go to sleep: each gets an Owner that has only a weak Go
// pointer. They stay in the registry, which wakes what it finds (object/weak_views.go). The next time
// that there are many more, those whose memory Go has freed are dropped.
//
// What a script may be using cannot sleep. So the Owner is a new one, and the view that a pointer
// leads to gets a stand-in. The links in cells, and twins, have no such way: see link_collect.go.

// maxAwakeLinks is how many links a State keeps awake before their number alone is a reason to look at them.
const maxAwakeLinks = 4096

// bytesPerLink is about what a link that sleeps takes of the memory limit.
const bytesPerLink = 512

var sleepingOwnerClass = object.NewClass("sleeping owner", nil)

// tidyLinks must come at the end of the host's call.
func tidyLinks(s *host.Isolate) {
	links := s.Subtable(s.Private, pinsKey)
	if copies := links.GetInt(copiesKey); !copies.IsNil() && !s.Pooled && copiesNeedTidying(copies.Table()) {
		tidyCopies(s, copies.Table())
	}
	dropDeadTwins(s, links)
	if probeIfHeavy(s, links); int64(links.Len) <= max(links.GetInt(tidyAtKey).Int(), maxAwakeLinks) {
		return
	}
	dropFreedLinks(s, links)
	// In a large process Go's collector may not run before the dead links have filled the State. And
	// unless the script waits for it, it frees none of those that each call looks at.
	n, b := int64(links.Len), converterOf(s)
	crowded := s.Limits.Memory > 0 && n*bytesPerLink > s.Limits.Memory/4
	if n > 2*max(links.GetInt(survivorsKey).Int(), maxAwakeLinks) && (crowded || b.sawSleepingAlias) && s.Context().Err() == nil {
		s.TryAwaitGoCollector()
		dropFreedLinks(s, links)
		b.sawSleepingAlias = false
		s.SetInt(links, survivorsKey, object.Int(int64(links.Len)))
	}
	sl := newLinkSleeper(s)
	var awake []*object.Userdata
	for _, link := range markersOf(links) {
		if u := link.Userdata(); canSleep(u) {
			sl.putToSleep(u)
		} else {
			awake = append(awake, u)
		}
	}
	limitAwakeLinks(s, links, awake)
	n = int64(links.Len)
	s.SetInt(links, tidyAtKey, object.Int(n+max(n, maxAwakeLinks)/4))
}

// thinOut drops some, of the list pins, until at most keep of them are left. Some of every age go, so that
// neither what was set up first nor the latest is sure to be lost.
func thinOut(s *host.Isolate, pins *object.Table, some []*object.Userdata, keep int) {
	surplus := len(some) - keep
	for i, goal := 0, int(pins.Len)-surplus; i < surplus && int(pins.Len) > goal; i++ { // one may take its partner along
		if u := some[int64(i)*int64(len(some))/int64(surplus)]; u.Key != 0 {
			dropLink(s, u)
		}
	}
}

func isFreed(s *host.Isolate, u *object.Userdata) bool {
	return sleeps(u) && s.MemoryOf(u.OwnerOf()) == nil
}

func dropFreedLinks(s *host.Isolate, links *object.Table) {
	for _, link := range markersOf(links) {
		if u := link.Userdata(); u.Key != 0 && (isFreed(s, u) || u.Small&object.IsCell != 0 && isFreed(s, u.User.Userdata())) {
			dropLink(s, u)
		}
	}
}

func dropLink(s *host.Isolate, u *object.Userdata) {
	if u.Small&object.IsCell != 0 {
		release(s, u)
	} else {
		dropMarker(s, u)
	}
}

// canSleep reports whether all places of the link u are in memory that a Go pointer leads to.
func canSleep(u *object.Userdata) bool {
	isPlain := func(u *object.Userdata) bool {
		owner := u.OwnerOf()
		return u.Key != 0 && u.Key&notAnAddress == 0 && owner.Small&(object.IsCell|object.Copied) == 0 && owner.Go != 0
	}
	if u.Small&object.Marker != 0 {
		return isPlain(u)
	}
	target := u.User.Userdata()
	return isPlain(u) && isPlain(target) && object.Normalize(u.User) == u.User
}

// A linkSleeper puts links to sleep.
type linkSleeper struct {
	s *host.Isolate
	// owners has the one that sleeps in the place of each Owner.
	owners map[*object.Userdata]*object.Userdata
	// ids has another for each ID that is a table, which would keep its own Go value.
	ids map[object.ViewID]object.ViewID
}

func newLinkSleeper(s *host.Isolate) *linkSleeper {
	return &linkSleeper{s: s, owners: map[*object.Userdata]*object.Userdata{}, ids: map[object.ViewID]object.ViewID{}}
}

func (sl *linkSleeper) putToSleep(u *object.Userdata) {
	s := sl.s
	if sl.handOver(u); u.Small&object.Marker != 0 {
		if object.Normalize(u.Value()) != u.Value() {
			if sl.ids[u.ID] == 0 {
				sl.ids[u.ID] = s.NewViewID()
			}
			u.ID = sl.ids[u.ID]
		}
		return
	}
	target := u.User.Userdata()
	if sleeps(target) {
		return
	}
	standIn := s.NewView(object.ClassOf(u.User), target.Pointer(), target.Owner, 0)
	s.Register(standIn, target.Key)
	s.Barrier(&target.Header)
	standIn.ID, standIn.User, target.User = target.ID, target.User, object.Nil
	sl.handOver(standIn)
	for _, end := range standIn.User.Table().Items() {
		s.Barrier(&end.Userdata().Header)
		end.Userdata().User = standIn.Value()
	}
}

func sleeps(u *object.Userdata) bool { return u.Small&u.OwnerOf().Small&object.Asleep != 0 }

// handOver gives u an Owner that sleeps.
func (sl *linkSleeper) handOver(u *object.Userdata) {
	if sleeps(u) {
		return
	}
	old := u.OwnerOf()
	if sl.owners[old] == nil {
		sl.owners[old] = sl.s.NewSleepingOwner(sleepingOwnerClass, old)
	}
	setOwner(sl.s, u, sl.owners[old])
	u.Small |= object.Asleep
}
