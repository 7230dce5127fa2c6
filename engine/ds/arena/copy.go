package arena

import "github.com/tiercel-cache/tiercel/internal/bulk"

// Copy is copy for bytes on their way into a block. While Shed is set, it calls that after each megabyte.
func (a *Arena) Copy(dst, src []byte) {
	if a.Shed == nil {
		bulk.Copy(dst, src)
	} else {
		a.copyShedding(dst, src)
	}
}

func (a *Arena) copyShedding(dst, src []byte) {
	const step = 1 << 20
	for len(src) > 0 {
		n := copy(dst, src[:min(len(src), step-a.copied)])
		dst, src, a.copied = dst[n:], src[n:], (a.copied+n)%step
		if a.copied == 0 {
			a.Shed()
		}
	}
}
