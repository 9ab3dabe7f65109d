package plan

import (
	"reflect"
	"testing"
	"time"
	"unsafe"

	"github.com/tycho-lua/tycho/internal/runtime/object"
)

func TestLayouts(t *testing.T) {
	real, ours := reflect.TypeFor[time.Time](), reflect.TypeFor[timeWords]()
	if real.Size() != ours.Size() || real.NumField() != 3 || real.Field(0).Type.Kind() != reflect.Uint64 ||
		real.Field(1).Type.Kind() != reflect.Int64 || real.Field(2).Type.Kind() != reflect.Pointer {
		t.Error("time.Time is not laid out as timeWords is")
	}
	for k, tag := range map[kind]object.Tag{kindNil: object.TagNil, kindFalse: object.TagFalse, kindTrue: object.TagTrue, kindInt: object.TagInt, kindFloat: object.TagFloat} {
		if object.Tag(k) != tag {
			t.Errorf("the kind of a %s is %d, and its tag %d", tag.TypeName(), k, tag)
		}
	}
	if size := unsafe.Sizeof(instr{}); size != 32 {
		t.Errorf("an instr has %d bytes", size)
	}
}
