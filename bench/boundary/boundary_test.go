package boundary

import "testing"

func TestContendersAgree(t *testing.T) {
	for _, r := range rows {
		t.Run(r.name, func(t *testing.T) {
			plain := contenders[plainGo].prepare(r)
			want := [...]float64{plain(), plain()}
			for _, c := range contenders {
				if pass := c.prepare(r); [...]float64{pass(), pass()} != want {
					t.Errorf("two passes of %s do not give %v", c.name, want)
				}
			}
		})
	}
}

// BenchmarkRows is for profiles of one contender. An operation is a pass over all entities.
func BenchmarkRows(b *testing.B) {
	for _, r := range rows {
		for _, c := range contenders {
			b.Run(r.name+"/"+c.name, func(b *testing.B) {
				pass := c.prepare(r)
				warm(pass)
				b.ReportAllocs()
				for b.Loop() {
					pass()
				}
			})
		}
	}
}
