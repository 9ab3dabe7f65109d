package bytecode

import "unsafe"

// Size returns about how many bytes p takes, without the functions inside it and the
// text of its strings.
func (p *Proto) Size() int {
	size := int(unsafe.Sizeof(*p)) + sizeOf(p.Code) + sizeOf(p.Constants) + sizeOf(p.Templates) + sizeOf(p.Upvalues) +
		sizeOf(p.Protos) + sizeOf(p.Variables) + sizeOf(p.Lines) + sizeOf(p.Operands) + sizeOf(p.KeyLines)
	for i := range p.Templates {
		size += sizeOf(p.Templates[i].Keys)
	}
	return size
}

func sizeOf[T any](list []T) int {
	var element T
	return len(list) * int(unsafe.Sizeof(element))
}
