package pattern

import "strings"

// From51 returns the pattern that means what src does in Lua 5.1, where a pattern ends at a NUL,
// and %g and %G are only letters.
func From51(src string) string {
	src, _, _ = strings.Cut(src, "\x00")
	if !strings.Contains(src, "%g") && !strings.Contains(src, "%G") {
		return src
	}
	out := make([]byte, 0, len(src))
	setStart := -1 // of the first byte in a set, while in one
	for i := 0; i < len(src); i++ {
		switch c, rest := src[i], src[i+1:]; {
		case c == '%' && rest != "" && rest[0]|0x20 == 'g' && setStart < 0:
			out = append(out, rest[0])
			i++
		case c == '%' && rest != "" && rest[0]|0x20 == 'g': // as a range, so that it starts none
			out = append(out, rest[0], '-', rest[0])
			i++
		case c == '%':
			n := 2
			if strings.HasPrefix(rest, "b") && setStart < 0 {
				n = 4
			}
			out = append(out, src[i:min(i+n, len(src))]...)
			i += n - 1
		default:
			if c == '[' && setStart < 0 {
				setStart = len(src) - len(strings.TrimPrefix(rest, "^"))
			} else if c == ']' && i > setStart {
				setStart = -1
			}
			out = append(out, c)
		}
	}
	return string(out)
}

// Replacement51 does the same for a replacement string of gsub. In Lua 5.1 a '%' may escape any
// byte, and at the end of the string it stands for a NUL.
func Replacement51(repl string) string {
	var out strings.Builder
	for rest := repl; ; {
		plain, escaped, found := strings.Cut(rest, "%")
		out.WriteString(plain)
		switch {
		case !found:
			return out.String()
		case escaped == "":
			return out.String() + "\x00"
		case escaped[0] == '%' || '0' <= escaped[0] && escaped[0] <= '9':
			out.WriteByte('%')
		}
		out.WriteByte(escaped[0])
		rest = escaped[1:]
	}
}

// IsPortableReplacement reports whether Replacement51 would leave repl as it is.
func IsPortableReplacement(repl string) bool {
	for i := 0; i < len(repl); i++ {
		if repl[i] != '%' {
			continue
		} else if i++; i == len(repl) || repl[i] != '%' && (repl[i] < '0' || repl[i] > '9') {
			return false
		}
	}
	return true
}
