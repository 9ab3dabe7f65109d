package arm64

import (
	"strings"
	"testing"

	"github.com/tycho-lua/tycho/jit/internal/codegen"
	"github.com/tycho-lua/tycho/jit/internal/irtest"
	"github.com/tycho-lua/tycho/jit/internal/opt"
)

// TestHotLoop pins the code for a sum of squares over an array of tagged values.
func TestHotLoop(t *testing.T) {
	f := irtest.Parse(`function squares(1)
b0:
  v1 = callee
  v2 = load64 v1 [16] @2
  v3 = load32 v1 [24] @2
  jump -> b1
b1: <- b0 b2
  v4 = phi 1, v14
  f5 = phi 0.0, f13
  v6 = sub v4, 1
  v7 = mul v6, 16
  v8 = load8 v2, v7 [8] @2
  guard eq v8, 4 { | v1, v4, f5}
  v9 = load64 v2, v7 @2
  f10 = bitstofloat v9
  f11 = fmul f10, f10
  f12 = fdiv f11, 2.0
  f13 = fadd f5, f12
  v14 = add v4, 1
  poll [1] { | v1, v14, f13}
  branch le v14, v3 -> b2 b3
b2: <- b1
  jump -> b1
b3: <- b1
  store64 f13, v1
  return 1`)
	if err := opt.Run(f, opt.Options{Verify: true}); err != nil {
		t.Fatal(err)
	}
	out, err := codegen.Compile(f, Target(), codegen.Options{Verify: true})
	if err != nil {
		t.Fatal(err)
	}
	const want = `
0060  lsl x4, x3, #4
0064  add x17, x1, x4
0068  ldurb w5, [x17,#-8]
006c  cmp x5, #0x4
0070  b.ne 0xac
0074  ldur d2, [x17,#-16]
0078  fmul d2, d2, d2
007c  fmul d2, d2, d1
0080  fadd d0, d0, d2
0084  add x3, x3, #0x1
0088  subs x25, x25, #0x1
008c  b.lt 0xb0
0090  cmp x3, x2
0094  b.le 0x60
`
	if got := Target().Disassemble(out.Code); !strings.Contains(got, want) {
		t.Errorf("got\n%swant it to have%s", got, want)
	}
}
