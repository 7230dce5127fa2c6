package datatypes

import "testing"

// Each would take all memory or time if its number were believed.
func TestAbsurdNumbers(t *testing.T) {
	dialTiercel(t).Play(`
		SADD s a => 1
		HSET h f v => 1
		RPUSH l a b c => 3
		XADD x 1 f v => "1-0"
		XGROUP CREATE x g 0 => OK
		SRANDMEMBER s -9223372036854775807 => -ERR value is out of range
		SRANDMEMBER s 9223372036854775807 => ["a"]
		HRANDFIELD h -4611686018427387903 WITHVALUES => -ERR value is out of range
		SETRANGE text 9223372036854775807 x => -ERR string exceeds maximum allowed size...
		SETBIT text 4294967296 1 => -ERR bit offset is not an integer or out of range
		BITFIELD text SET i64 #9223372036854775807 1 => -ERR bit offset is not an integer or out of range
		EXISTS text => 0
		SCAN 0 COUNT 9223372036854775807 MATCH l => ["0" ["l"]]
		LRANGE l -9223372036854775808 9223372036854775807 => ["a" "b" "c"]
		LPOS l a RANK -9223372036854775807 COUNT 9223372036854775807 => []
		SORT l ALPHA LIMIT 2 9223372036854775807 => ["c"]
		SINTERCARD 9223372036854775807 s => -ERR Number of keys can't be greater than number of args
		LMPOP 9223372036854775807 l LEFT => -ERR syntax error
		LPOP l 9223372036854775807 => ["a" "b" "c"]
		SPOP s 9223372036854775807 => ["a"]
		XAUTOCLAIM x g c 0 0 COUNT 576460752303423487 => ["0-0" [] []]
		XRANGE x - + COUNT 9223372036854775807 => [["1-0" ["f" "v"]]]
		SETRANGE long 99999 x => 100000
		LCS long long => -ERR Insufficient memory...`)
}
