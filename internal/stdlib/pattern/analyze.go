package pattern

// analyze removes choices that cannot matter, and plans the search for a starting point.
//
// It walks backwards, knowing two things about the rest of the pattern: the bytes on which it can
// do anything but fail, and whether it can fail at all. In "%d+/" the rest fails on every digit, so
// giving digits back is useless. In "%a+%d?" the rest cannot fail, so nothing is ever given back.
// A fault counts as a success here, as it also ends the search.
//
// A deep pattern may be "too complex", depending on which choices are tried, so all of them stay.
func (p *Pattern) analyze(deep bool) {
	first, certain, backrefs := anyByte, true, false
	for i := len(p.items) - 1; i >= 0; i-- {
		it := &p.items[i]
		switch it.op {
		case opByte, opLiteral, opSet, opBalance:
			first, certain = it.set, false
		case opFrontier:
			first, certain = first.and(it.set), false
		case opEnd:
			first, certain = set{}, false
		case opBackref:
			first, certain, backrefs = anyByte, false, true
		case opOptional, opGreedy, opLazy:
			forced := first.and(it.set) == set{} || certain && it.op != opLazy
			switch {
			case deep:
				it.follow = &anyByte
			case forced && it.op == opOptional:
				it.op = opMaybe
			case forced:
				it.op = opSpan
			default:
				it.follow = new(first)
			}
			if it.min > 0 {
				first, certain = it.set, false
			} else {
				first = first.or(it.set)
			}
		}
	}
	if deep {
		return
	}
	p.skip.set = first.not()
	p.skip.chooseScan()
	for i := range p.items {
		switch it := &p.items[i]; it.op {
		case opOpen, opClose:
			continue
		case opLiteral:
			if len(it.text) <= maxPrefix {
				p.prefix = it.text
			}
		case opGreedy, opLazy, opSpan:
			// A later start within the run offers the rest only positions that it has refused,
			// and without back references the rest cannot tell where the match began.
			if !backrefs {
				p.leading = it
			}
		}
		break
	}
}

// maxPrefix keeps the search for a prefix linear, whatever the subject.
const maxPrefix = 32
