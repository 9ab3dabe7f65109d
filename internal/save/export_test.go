package save

import "bytes"

// Seal and Unseal let tests get past the checksums.

func Seal(code, data []byte) []byte { return seal(code, data) }

func Unseal(file []byte) (code, data []byte, err error) {
	return unseal(bytes.NewReader(file), effective(0))
}
