package keyspace

import (
	"errors"
	"strings"
)

// An EventClass groups events as the notify-keyspace-events setting does.
type EventClass uint32

// In the order of classLetters.
const (
	ClassGeneric EventClass = 1 << iota
	ClassString
	ClassList
	ClassSet
	ClassHash
	ClassSortedSet
	ClassExpired
	ClassEvicted
	ClassStream
	ClassModule
	classNew
	ToKeyspace
	ToKeyevent
	classMiss

	classAll = classNew - 1 // what "A" stands for
)

const classLetters = "g$lshzxetdnKEm"

func (classes EventClass) String() string {
	var letters []byte
	if classes&classAll == classAll {
		letters, classes = append(letters, 'A'), classes&^classAll
	}
	for i := range len(classLetters) {
		if classes&(1<<i) != 0 {
			letters = append(letters, classLetters[i])
		}
	}
	return string(letters)
}

func ParseEventClasses(letters string) (classes EventClass, err error) {
	for _, letter := range letters {
		switch i := strings.IndexRune(classLetters, letter); {
		case i >= 0:
			classes |= 1 << i
		case letter == 'A':
			classes |= classAll
		default:
			return 0, errors.New("Invalid event class character. Use 'Ag$lshzxeKEtmdn'.") //nolint:revive,staticcheck // Redis's wording
		}
	}
	return classes, nil
}
