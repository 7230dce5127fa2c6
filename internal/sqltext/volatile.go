package sqltext

import (
	"slices"
	"strings"
)

// These give another result for the same rows, since they read the clock, chance, a sequence or the session.
var (
	volatileKeywords = strings.Fields(`CURRENT_DATE CURRENT_TIME CURRENT_TIMESTAMP LOCALTIME LOCALTIMESTAMP
		UTC_DATE UTC_TIME UTC_TIMESTAMP CURRENT_USER CURRENT_ROLE`)
	volatileFunctions = strings.Fields(`NOW CURDATE CURTIME SYSDATE
		RAND RANDOM_BYTES UUID UUID_SHORT UUID_V4 UUID_V7 SYS_GUID ENCRYPT
		NEXTVAL LASTVAL SETVAL
		USER SESSION_USER SYSTEM_USER CONNECTION_ID PS_CURRENT_THREAD_ID LAST_INSERT_ID ROW_COUNT FOUND_ROWS VERSION
		IS_FREE_LOCK IS_USED_LOCK LOAD_FILE`)
)

// Volatile returns the first thing in any SQL text whose value changes while no row does, such as NOW(), or "".
// It reads as far as it can.
func Volatile(text string) string { return scan(text).volatile() }

func (ts tokenList) volatile() string {
	for i, t := range ts {
		if t.is("@") && ts.at(i+1).is("@") {
			return "a system variable"
		}
		if !t.isName() || ts.at(i-1).is(".") {
			continue
		}
		switch name, called := strings.ToUpper(t.name()), ts.at(i+1).is("("); {
		case t.kind == word && slices.Contains(volatileKeywords, name):
			return name
		case called && slices.Contains(volatileFunctions, name), called && name == "UNIX_TIMESTAMP" && ts.at(i+2).is(")"):
			return name + "()"
		case t.is("NEXT", "PREVIOUS") && ts.at(i+1).is("VALUE") && ts.at(i+2).is("FOR"):
			return name + " VALUE FOR"
		}
	}
	return ""
}

// hasUserVariable tells @name from @@name.
func (ts tokenList) hasUserVariable() bool {
	for i, t := range ts {
		if t.is("@") && !ts.at(i-1).is("@") && !ts.at(i+1).is("@") {
			return true
		}
	}
	return false
}
