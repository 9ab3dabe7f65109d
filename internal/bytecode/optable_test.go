package bytecode

import "testing"

func TestTableIsConsistent(t *testing.T) {
	for op := range NumOps {
		if ops[op].name == "" {
			t.Errorf("op %d has no row", op)
		}
		if (op.Kind() == Arithmetic) != (op.Result() != NotNumeric) {
			t.Errorf("%v has kind %d but result %d", op, op.Kind(), op.Result())
		}
		if _, jumps := (Instr{Op: op}).Target(); op.Kind() == Comparison && !jumps {
			t.Errorf("the comparison %v does not jump", op)
		}
		if op.ReadsC() && op.HasLiteral() {
			t.Errorf("%v has both a register and a literal as its second operand", op)
		}
	}
}
