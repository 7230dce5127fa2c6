// Package glob matches Redis's key and channel patterns: *, ?, [a-z], [^a] and \ escapes.
//
// It never backtracks over a star, so a match takes linear time. Only a part that lies between two
// stars and is more than plain text can cost more: a pass over the text for every 64 of its items.
package glob

// Match reports whether the whole text matches the pattern.
func Match(pattern, text []byte) bool {
	if len(text) == 0 {
		return len(pattern) == 0 || len(pattern) == 1 && pattern[0] == '*'
	}
	pattern, text, ok := matchStart(pattern, text)
	if !ok || len(pattern) == 0 {
		return ok && len(text) == 0
	}
	for {
		// The earliest place for each part leaves the most text for the others.
		part, width, plain := nextPart(pattern[1:], len(text))
		pattern = pattern[1+len(part):]
		switch {
		case width > len(text):
			return false
		case len(pattern) == 0:
			_, _, ok = matchStart(part, text[len(text)-width:])
			return ok
		}
		at := index(text, part, width, plain)
		if at < 0 {
			return false
		}
		text = text[at+width:]
	}
}

// matchStart matches the pattern up to its first star, and returns what it has not read of both.
func matchStart(pattern, text []byte) (patternLeft, textLeft []byte, ok bool) {
	for len(pattern) > 0 && pattern[0] != '*' {
		if len(text) == 0 {
			return pattern, text, false
		}
		size, ok := matchOne(pattern, text[0])
		pattern, text = pattern[size:], text[1:]
		if !ok {
			return pattern, text, false
		}
	}
	return pattern, text, true
}

// nextPart returns the pattern up to its first star, how many bytes of text that matches, and
// whether it matches only itself. It gives up once the width is above most.
func nextPart(pattern []byte, most int) (part []byte, width int, plain bool) {
	end := 0
	for plain = true; end < len(pattern) && pattern[end] != '*' && width <= most; width++ {
		size, _ := matchOne(pattern[end:], 0)
		plain = plain && size == 1 && pattern[end] != '?' && pattern[end] != '['
		end += size
	}
	return pattern[:end], width, plain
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
