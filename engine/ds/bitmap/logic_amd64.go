package bitmap

import "github.com/segmentio/asm/mem"

// unite and mask are bitwise or and and, over the length of the source.

func unite(result, source []byte) { mem.Blend(result, source) }
func mask(result, source []byte)  { mem.Mask(result, source) }
