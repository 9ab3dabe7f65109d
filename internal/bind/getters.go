package bind

import (
	"fmt"
	"io/fs"
	"reflect"
	"slices"
	"strings"
)

// Reflection cannot tell whether a method changes its receiver. A read-only view has
// the methods that are listed here, and those whose form says that they do not.

// standardGetters has the methods that change nothing, for the types of the standard
// library that hosts often pass. A name that ends in * is a prefix. The types go by name
// so that a host links only the packages that it uses.
var standardGetters = map[string]string{
	"bytes.Buffer":             "Bytes Cap Len String",
	"container/list.Element":   "Next Prev",
	"container/list.List":      "Back Front Len",
	"crypto/x509.Certificate":  "Equal VerifyHostname",
	"log/slog.LevelVar":        "Level String",
	"math/big.Float":           "Acc Cmp Float32 Float64 Int64 IsInf IsInt MinPrec Prec Sign Signbit String Uint64",
	"math/big.Int":             "BitLen Bytes Cmp CmpAbs Float64 Int64 IsInt64 IsUint64 Sign String Text TrailingZeroBits Uint64",
	"math/big.Rat":             "Cmp Denom Float32 Float64 IsInt Num RatString Sign String",
	"net.IPAddr":               "Network String",
	"net.IPNet":                "Contains Network String",
	"net.TCPAddr":              "AddrPort Network String",
	"net.UDPAddr":              "AddrPort Network String",
	"net/http.Cookie":          "String Valid",
	"net/http.Header":          "Clone Get Values",
	"net/http.Request":         "BasicAuth Cookie Cookies CookiesNamed PathValue ProtoAtLeast Referer UserAgent",
	"net/http.Response":        "Cookies Location ProtoAtLeast",
	"net/mail.Address":         "String",
	"net/textproto.MIMEHeader": "Get Values",
	"net/url.URL":              "EscapedFragment EscapedPath Hostname IsAbs JoinPath Parse Port Query Redacted RequestURI ResolveReference String",
	"net/url.Userinfo":         "Password String Username",
	"net/url.Values":           "Encode Get Has",
	"regexp.Regexp":            "Find* LiteralPrefix Match MatchString NumSubexp ReplaceAll* Split String SubexpIndex SubexpNames",
	"strings.Builder":          "Cap Len String",
	"sync/atomic.Bool":         "Load",
	"sync/atomic.Int32":        "Load",
	"sync/atomic.Int64":        "Load",
	"sync/atomic.Uint32":       "Load",
	"sync/atomic.Uint64":       "Load",
	"sync/atomic.Value":        "Load",
	"time.Location":            "String",
}

// getterInterfaces are those whose contracts let no method change the value.
var getterInterfaces = []reflect.Type{
	reflect.TypeFor[fs.FileInfo](), reflect.TypeFor[fs.DirEntry](), errorType,
}

// readOnlyCall says how a read-only view may call m, a method of a pointer to c's type.
func (c *codec) readOnlyCall(m reflect.Method) receiverMode {
	t := c.typ
	listed := func(name string) bool {
		prefix, isPrefix := strings.CutSuffix(name, "*")
		return name == m.Name || isPrefix && strings.HasPrefix(m.Name, prefix)
	}
	promised := func(i reflect.Type) bool { return reflect.PointerTo(t).Implements(i) && hasMethod(i, m.Name) }
	switch {
	case slices.ContainsFunc(strings.Fields(standardGetters[t.PkgPath()+"."+t.Name()]), listed):
		return onValue
	case onlyReads(t, m.Name):
		return onCopy
	case slices.ContainsFunc(getterInterfaces, promised):
		return onValue
	case promised(reflect.TypeFor[fmt.Stringer]()) && !holdsLock(t):
		return onCopy
	}
	return c.getterCall(m)
}

// getterCall is readOnlyCall for a method such as GetName, as protocol buffers have.
// It must have a field to return, which GetOrCreate and GetNextID do not.
func (c *codec) getterCall(m reflect.Method) receiverMode {
	name, isGetter := strings.CutPrefix(m.Name, "Get")
	if !isGetter || c.kind != kindStruct || m.Type.NumIn() != 1 || m.Type.NumOut() != 1 || embedsShared(c.typ, m.Name, nil) {
		return refused
	}
	f, hasField := c.typ.FieldByNameFunc(func(field string) bool { return field == name })
	if !hasField {
		f, hasField = c.typ.FieldByNameFunc(func(field string) bool { return strings.EqualFold(field, name) })
	}
	if shown, _ := fieldName(f); hasField && shown == "" {
		return refused // the host has hidden it
	}
	switch result := m.Type.Out(0); {
	case hasMethod(reflect.PointerTo(c.typ), "ProtoMessage"): // the case of a oneof has no field
		return onValue
	case !hasField || f.Type != result && pointee(f.Type) != result && f.Type != pointee(result):
		return refused
	case holdsLock(c.typ) || hidesMap(c.typ) || len(f.Index) > 1 && embedsPointer(c.typ, f.Index):
		return refused // a copy could not protect it
	}
	return onCopy
}

// holdsLock reports whether a t has a sync.Mutex or its kin in its own memory.
func holdsLock(t reflect.Type) bool {
	return isLock(t) || t.Kind() == reflect.Struct &&
		slices.ContainsFunc(slices.Collect(t.Fields()), func(f reflect.StructField) bool { return holdsLock(f.Type) })
}

// hidesMap reports whether the struct t has a map that is not exported, as caches and counters are.
func hidesMap(t reflect.Type) bool {
	return slices.ContainsFunc(slices.Collect(t.Fields()), func(f reflect.StructField) bool { return !f.IsExported() && f.Type.Kind() == reflect.Map })
}

// embedsPointer reports whether the way to the field of t at index goes through a pointer.
func embedsPointer(t reflect.Type, index []int) bool {
	for _, i := range index[:len(index)-1] {
		if t = t.Field(i).Type; t.Kind() == reflect.Pointer {
			return true
		}
	}
	return false
}
