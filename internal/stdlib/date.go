package stdlib

import (
	"math"
	"strings"
	"time"

	"github.com/tycho-lua/tycho/internal/number"
	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/internal/runtime/vm"
)

// C counts years from 1900 and months from 0, in 32 bits, and Lua inherits the limits.
const yearBase, monthBase = 1900, 1

func fitsInt32(n int64) bool { return math.MinInt32 <= n && n <= math.MaxInt32 }

func representable(t time.Time) bool { return fitsInt32(int64(t.Year()) - yearBase) }

func osTime(s *vm.State) vm.Results {
	if s.Arg(1).IsNil() {
		return s.Return1(object.Int(time.Now().Unix()))
	}
	table := s.CheckAnyTable(1)
	const required = -1
	field := func(name string, otherwise int, base int64) int {
		read := s.Index
		if table.Tag != object.TagTable {
			read = s.RawGet // a struct may lack the optional fields
		}
		v := read(table, s.NewString(name))
		n, ok := s.ToInteger(v)
		switch {
		case v.IsNil() && otherwise == required:
			s.Errorf("field '%s' missing in date table", name)
		case v.IsNil():
			return otherwise
		case !ok:
			s.Errorf("field '%s' is not an integer", name)
		case n < math.MinInt32 || !fitsInt32(n-base):
			s.Errorf("field '%s' is out-of-bound", name)
		}
		return int(n)
	}
	reading := time.Date(field("year", required, yearBase), time.Month(field("month", required, monthBase)), field("day", required, 0),
		field("hour", 12, 0), field("min", 0, 0), field("sec", 0, 0), 0, time.UTC)
	t := onClock(reading, localZone())
	if saving := s.Index(table, s.NewString("isdst")); !saving.IsNil() {
		if saving.Truthy() != t.IsDST() {
			s.Spend(seasonSteps)
		}
		t = inSeason(reading, t.Location(), saving.Truthy())
	}
	if !representable(t) || t.Unix() == -1 { // which is how C reports a failure
		s.Errorf("time result cannot be represented in this installation")
	}
	setDateFields(s, table, t)
	return s.Return1(object.Int(t.Unix()))
}

func setDateFields(s *vm.State, table Value, t time.Time) {
	year, month, day := t.Date()
	hour, minute, second := t.Clock()
	for i, n := range [...]int{year, int(month), day, hour, minute, second, t.YearDay(), int(t.Weekday()) + 1} {
		s.SetIndex(table, dateKeys[i].Value(), object.Int(int64(n)))
	}
	s.SetIndex(table, s.NewString("isdst"), object.Bool(t.IsDST()))
}

var dateKeys = func() (keys []*object.String) {
	for name := range strings.FieldsSeq("year month day hour min sec yday wday") {
		keys = append(keys, object.Static(name))
	}
	return keys
}()

var greenwich = time.FixedZone("GMT", 0)

func osDate(s *vm.State) vm.Results {
	format, utc := strings.CutPrefix(s.OptString(1, "%c"), "!")
	seconds, zone := s.OptInt(2, 0), greenwich
	if s.Arg(2).IsNil() {
		seconds = time.Now().Unix()
	}
	if !utc {
		zone = localZone()
	}
	t := time.Unix(seconds, 0).In(zone)
	if seconds < -1<<60 || seconds > 1<<60 || !representable(t) {
		s.Errorf("date result cannot be represented in this installation")
	}
	if format == "*t" {
		table := s.NewTable(0, len(dateKeys)+1).Value()
		setDateFields(s, table, t)
		return s.Return1(table)
	}
	const longest = 32 // of what a conversion gives
	b, d := newBuffer(s), date{Time: t}
	b.need(len(format) + longest*strings.Count(format, "%"))
	d.year, d.month, d.day = t.Date()
	d.hour, d.minute, d.second = t.Clock()
	var bad string
	if b.bytes, bad = appendDate(s, b.bytes, format, &d); bad != "" {
		s.ArgError(1, "invalid conversion specifier '%s'", bad)
	}
	return s.Return1(b.finish())
}

// A date is a time with the fields that most formats use, which are slow to work out one by one.
type date struct {
	time.Time
	year, day, hour, minute, second int
	month                           time.Month
}

// appendDate is C's strftime in the C locale. If it meets a conversion that C99
// lacks, it returns the rest of format from there.
func appendDate(s *vm.State, b []byte, format string, t *date) (_ []byte, bad string) {
	for {
		plain, rest, found := strings.Cut(format, "%")
		s.Spend(1 + int64(len(plain))/64)
		if b = append(b, plain...); !found {
			return b, ""
		}
		verb, valid := rest, "aAbBcCdDeFgGhHIjmMnprRStTuUVwWxXyYzZ%"
		if strings.HasPrefix(rest, "E") {
			verb, valid = rest[1:], "cCxXyY"
		} else if strings.HasPrefix(rest, "O") {
			verb, valid = rest[1:], "deHImMSuUVwWy"
		}
		if verb == "" || strings.IndexByte(valid, verb[0]) < 0 {
			return b, "%" + rest
		}
		b, format = appendConversion(s, b, verb[0], t), verb[1:]
	}
}

// dateLayouts has the conversions that Go can format, and dateMacros those that
// stand for others.
var (
	dateLayouts = [...]string{'a': "Mon", 'A': "Monday", 'b': "Jan", 'h': "Jan", 'B': "January", 'e': "_2",
		'I': "03", 'j': "002", 'p': "PM", 'z': "-0700", 'Z': "MST",
		'n': "\n", 't': "\t", '%': "%"}
	dateMacros = [len(dateLayouts)]string{'c': "%a %b %e %T %Y", 'D': "%m/%d/%y", 'x': "%m/%d/%y", 'F': "%Y-%m-%d",
		'r': "%I:%M:%S %p", 'R': "%H:%M", 'T': "%H:%M:%S", 'X': "%H:%M:%S"}
)

func appendConversion(s *vm.State, b []byte, verb byte, t *date) []byte {
	if layout := dateLayouts[verb]; layout != "" {
		return t.AppendFormat(b, layout)
	}
	if macro := dateMacros[verb]; macro != "" {
		b, _ = appendDate(s, b, macro, t)
		return b
	}
	n, twoDigits := t.field(verb)
	if twoDigits {
		return append(b, '0'+byte(n/10), '0'+byte(n%10))
	}
	return number.AppendInt(b, int64(n))
}

// field returns the number that a conversion stands for.
func (t *date) field(verb byte) (n int, twoDigits bool) {
	inCentury := func(year int) int { return (year%100 + 100) % 100 }
	switch verb {
	case 'Y':
		return t.year, false
	case 'C':
		return (t.year - inCentury(t.year)) / 100, false
	case 'y':
		return inCentury(t.year), true
	case 'm':
		return int(t.month), true
	case 'd':
		return t.day, true
	case 'H':
		return t.hour, true
	case 'M':
		return t.minute, true
	case 'S':
		return t.second, true
	}
	weekYear, week := t.ISOWeek()
	sinceSunday, sinceMonday := int(t.Weekday()), (int(t.Weekday())+6)%7
	switch verb {
	case 'G':
		return weekYear, false
	case 'g':
		return inCentury(weekYear), true
	case 'u':
		return sinceMonday + 1, false
	case 'w':
		return sinceSunday, false
	case 'U':
		return (t.YearDay() + 6 - sinceSunday) / 7, true
	case 'W':
		return (t.YearDay() + 6 - sinceMonday) / 7, true
	}
	return week, true
}
