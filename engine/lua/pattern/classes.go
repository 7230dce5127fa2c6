package pattern

// classAt returns the part of the pattern at p that stands for one character.
func (m *Matcher) classAt(p int) string {
	rest := m.pattern[p:]
	switch rest[0] {
	case '%':
		if len(rest) == 1 {
			panic(Error("malformed pattern (ends with '%')"))
		}
		return rest[:2]
	case '[':
		first := 1
		if len(rest) > 1 && rest[1] == '^' {
			first++
		}
		for i := first; i < len(rest); i++ {
			if rest[i] == ']' && i > first {
				return rest[:i+1]
			}
			if rest[i] == '%' {
				i++
			}
		}
		panic(Error("malformed pattern (missing ']')"))
	}
	return rest[:1]
}

func (m *Matcher) accepts(class string, t int) bool {
	m.spend(len(class))
	if t >= len(m.text) {
		return false
	}
	switch c := m.text[t]; class[0] {
	case '.':
		return true
	case '%':
		return inClass(class[1], c)
	case '[':
		return inSet(class, c)
	default:
		return class[0] == c
	}
}

// inSet takes a set with its brackets.
func inSet(set string, c byte) bool {
	members, wanted := set[1:len(set)-1], true
	if members[0] == '^' {
		members, wanted = members[1:], false
	}
	for members != "" {
		found, size := members[0] == c, 1
		if members[0] == '%' && len(members) > 1 {
			found, size = inClass(members[1], c), 2
		} else if len(members) > 2 && members[1] == '-' {
			found, size = members[0] <= c && c <= members[2], 3
		}
		if found {
			return wanted
		}
		members = members[size:]
	}
	return !wanted
}

const lowerCaseBit = 'a' - 'A'

func inClass(name, c byte) bool {
	if !isLetter(name) {
		return name == c
	}
	var member bool
	switch name | lowerCaseBit {
	case 'a':
		member = isLetter(c)
	case 'c':
		member = c < ' ' || c == 0x7f
	case 'd':
		member = isDigit(c)
	case 'l':
		member = c-'a' < 26
	case 'p':
		member = ' ' < c && c < 0x7f && !isLetter(c) && !isDigit(c)
	case 's':
		member = c == ' ' || '\t' <= c && c <= '\r'
	case 'u':
		member = c-'A' < 26
	case 'w':
		member = isLetter(c) || isDigit(c)
	case 'x':
		member = isDigit(c) || c|lowerCaseBit-'a' < 6
	case 'z':
		member = c == 0
	default:
		return name == c
	}
	return member == (name&lowerCaseBit != 0)
}

func isDigit(c byte) bool  { return c-'0' < 10 }
func isLetter(c byte) bool { return c|lowerCaseBit-'a' < 26 }
