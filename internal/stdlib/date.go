package stdlib

import (
	"fmt"
	"math"
	"strings"
	"time"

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

func osDate(s *vm.State) vm.Results {
	format, utc := strings.CutPrefix(s.OptString(1, "%c"), "!")
	seconds := s.OptInt(2, time.Now().Unix())
	t := time.Unix(seconds, 0).In(localZone())
	if utc {
		t = t.In(time.FixedZone("GMT", 0))
	}
	if seconds < -1<<60 || seconds > 1<<60 || !representable(t) {
		s.Errorf("date result cannot be represented in this installation")
	}
	if format == "*t" {
		table := s.NewTable(0, len(dateKeys)+1).Value()
		setDateFields(s, table, t)
		return s.Return1(table)
	}
	const longest = 32 // of what a conversion gives
	conversions := strings.Count(format, "%")
	s.Reserve(int64(len(format)) + longest*int64(conversions))
	text, bad := appendDate(s, nil, format, t)
	if bad != "" {
		s.ArgError(1, "invalid conversion specifier '%s'", bad)
	}
	return s.Return1(s.NewStringBytes(text))
}

// appendDate is C's strftime in the C locale. If it meets a conversion that C99
// lacks, it returns the rest of format from there.
func appendDate(s *vm.State, b []byte, format string, t time.Time) (_ []byte, bad string) {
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
	dateLayouts = [...]string{'a': "Mon", 'A': "Monday", 'b': "Jan", 'h': "Jan", 'B': "January", 'd': "02", 'e': "_2",
		'H': "15", 'I': "03", 'j': "002", 'm': "01", 'M': "04", 'p': "PM", 'S': "05", 'z': "-0700", 'Z': "MST",
		'n': "\n", 't': "\t", '%': "%"}
	dateMacros = [len(dateLayouts)]string{'c': "%a %b %e %T %Y", 'D': "%m/%d/%y", 'x': "%m/%d/%y", 'F': "%Y-%m-%d",
		'r': "%I:%M:%S %p", 'R': "%H:%M", 'T': "%H:%M:%S", 'X': "%H:%M:%S"}
)

func appendConversion(s *vm.State, b []byte, verb byte, t time.Time) []byte {
	if layout := dateLayouts[verb]; layout != "" {
		return t.AppendFormat(b, layout)
	}
	if macro := dateMacros[verb]; macro != "" {
		b, _ = appendDate(s, b, macro, t)
		return b
	}
	inCentury := func(year int) int { return (year%100 + 100) % 100 }
	weekYear, week := t.ISOWeek()
	sinceSunday, sinceMonday := int(t.Weekday()), (int(t.Weekday())+6)%7
	n, width := 0, 1
	switch verb {
	case 'C':
		n = (t.Year() - inCentury(t.Year())) / 100
	case 'Y':
		n = t.Year()
	case 'G':
		n = weekYear
	case 'u':
		n = sinceMonday + 1
	case 'w':
		n = sinceSunday
	case 'y':
		n, width = inCentury(t.Year()), 2
	case 'g':
		n, width = inCentury(weekYear), 2
	case 'U':
		n, width = (t.YearDay()+6-sinceSunday)/7, 2
	case 'W':
		n, width = (t.YearDay()+6-sinceMonday)/7, 2
	case 'V':
		n, width = week, 2
	}
	return fmt.Appendf(b, "%0*d", width, n)
}
