// Package glob matches Redis's key and channel patterns: *, ?, [a-z], [^a] and \ escapes.
// It never recurses, and a match costs at most the pattern's length times the text's.
package glob

// Match reports whether the whole text matches the pattern.
func Match(pattern, text []byte) bool {
	if len(text) == 0 {
		return len(pattern) == 0 || len(pattern) == 1 && pattern[0] == '*'
	}
	// Only the latest star needs retrying: whatever an earlier one could swallow, it can too.
	p, t, afterStar, retry := 0, 0, -1, 0
	for t < len(text) {
		if p < len(pattern) {
			if pattern[p] == '*' {
				if p++; p == len(pattern) {
					return true
				}
				afterStar, retry = p, t
				continue
			}
			if size, ok := matchOne(pattern[p:], text[t]); ok {
				p, t = p+size, t+1
				continue
			}
		}
		if afterStar < 0 {
			return false
		}
		retry++
		p, t = afterStar, retry
	}
	for p < len(pattern) && pattern[p] == '*' {
		p++
	}
	return p == len(pattern)
}

// matchOne tests c against the pattern's first item and returns that item's size.
func matchOne(pattern []byte, c byte) (size int, ok bool) {
	switch {
	case pattern[0] == '?':
		return 1, true
	case pattern[0] == '[':
		return matchClass(pattern, c)
	case pattern[0] == '\\' && len(pattern) > 1:
		return 2, pattern[1] == c
	}
	return 1, pattern[0] == c
}

func matchClass(pattern []byte, c byte) (size int, ok bool) {
	i := 1
	negated := i < len(pattern) && pattern[i] == '^'
	if negated {
		i++
	}
	for ; i < len(pattern) && pattern[i] != ']'; i++ {
		low, high := pattern[i], pattern[i]
		switch {
		case low == '\\' && i+1 < len(pattern):
			i++
			low, high = pattern[i], pattern[i]
		case i+2 < len(pattern) && pattern[i+1] == '-':
			i += 2
			low, high = min(low, pattern[i]), max(low, pattern[i])
		}
		ok = ok || low <= c && c <= high
	}
	return min(i+1, len(pattern)), ok != negated
}
