package feedback

// A Count is the number of open values that an instruction has made, plus 1.
type Count uint32

// ManyCounts is the Count of an instruction that has made different numbers.
const ManyCounts Count = 1 << 31

// Sizes is what the tables of a constructor have grown to, as far as that is
// worth allocating at once.
type Sizes uint32

// MakeSizes packs the numbers of list items and of string keys.
func MakeSizes(items, fields int) Sizes { return Sizes(items<<8 | fields) }

func (s Sizes) Items() int  { return int(s >> 8 & 0xff) }
func (s Sizes) Fields() int { return int(s & 0xff) }

// Flags of Sizes.
const (
	// LongList says that a table has grown to many items.
	LongList Sizes = 1 << (16 + iota)
	// VariousLists says that a later one has not.
	VariousLists
)

// AlwaysLong reports whether each table is likely to get as many items as the one before.
func (s Sizes) AlwaysLong() bool { return s&(LongList|VariousLists) == LongList }
