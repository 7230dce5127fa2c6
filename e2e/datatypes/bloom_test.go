package datatypes

import "testing"

func TestBloomFilters(t *testing.T) {
	dialTiercel(t).Play(`
		BF.EXISTS f a => 0
		BF.MEXISTS f a b => [0 0]
		BF.INFO f => -ERR not found
		BF.ADD f a => 1
		BF.MADD f a b b "" => [0 1 0 1]
		BF.MEXISTS f b c "" => [1 0 1]
		BF.INFO f => [Capacity 100 Size 240 Number of filters 1 Number of items inserted 3 Expansion rate 2]
		BF.INFO f items => [3]
		TYPE f => MBbloom--
		COPY f copy => 1
		BF.ADD copy c => 1
		BF.EXISTS f c => 0
		DEL f => 1
		BF.MEXISTS copy a c => [1 1]
		BF.RESERVE grows 0.0001 2 EXPANSION 3 => OK
		BF.MADD grows a b c => [1 1 1]
		BF.INFO grows CAPACITY => [8]
		BF.INFO grows FILTERS => [2]
		BF.RESERVE fixed 0.0001 2 NONSCALING => OK
		BF.MADD fixed a b a c d => [1 1 0 -ERR non scaling filter is full]
		BF.ADD fixed c => -ERR non scaling filter is full
		BF.INFO fixed EXPANSION => [nil]
		HELLO 3 => {...
		BF.ADD grows d => t
		BF.MEXISTS grows d e => [t f]
		BF.INFO grows ITEMS => {Number of items inserted 4}
		BF.INFO grows => {Capacity 8 Size ...`)
}

func TestBloomErrorsChangeNothing(t *testing.T) {
	dialTiercel(t).Play(`
		BF.RESERVE f x 10 => -ERR bad error rate
		BF.RESERVE f nan 10 => -ERR bad error rate
		BF.RESERVE f 0 10 => -ERR error rate must be in the range...
		BF.RESERVE f 1 10 => -ERR error rate must be in the range...
		BF.RESERVE f 0.1 x => -ERR bad capacity
		BF.RESERVE f 0.1 0 => -ERR capacity must be in the range...
		BF.RESERVE f 0.1 9223372036854775807 => -ERR capacity must be in the range...
		BF.RESERVE f 1e-300 1073741824 => -ERR filter would need a sub-filter of more than 512 MB
		BF.RESERVE f 0.1 10 EXPANSION => -ERR no expansion
		BF.RESERVE f 0.1 10 EXPANSION x => -ERR bad expansion
		BF.RESERVE f 0.1 10 EXPANSION -1 => -ERR expansion must be in the range...
		BF.RESERVE f 0.1 10 EXPANSION 2 NONSCALING => -Nonscaling filters cannot expand
		BF.RESERVE f 0.1 10 SOON => -ERR syntax error
		DBSIZE => 0
		BF.RESERVE f 0.1 10 => OK
		BF.RESERVE f 0.1 20 => -ERR item exists
		BF.INFO f CAPACITY => [10]
		BF.INFO f x => -Invalid information value
		GET f => -WRONGTYPE...
		SET text x => OK
		BF.RESERVE text 0.1 10 => -WRONGTYPE...
		BF.MADD text a => -WRONGTYPE...
		BF.INFO text => -WRONGTYPE...
		BF.EXISTS text a => 0
		GET text => "x"`)
}
