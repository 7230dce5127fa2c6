package differential

// Lists cross the limit of the packed form, 8 KB, both ways, and span several chunks.
var _ = register(family{
	name:   "lists",
	keys:   `l<0..3>`,
	create: `RPUSH $own (4:(e<0..9>){1,8}|(e<0..9>|x^{100,400}){60,90})`,
	variables: map[string]string{
		"element": `30:e<0..9>|8:$value|2:x^{126,129}|z^{3000,9000}`,
		"index":   `8:<-6..6>|3:<-150..150>|$int`,
		"end":     `LEFT|RIGHT`,
		"count":   `8:<0..4>|<5..120>|$int`,
		"timeout": `4:0|0.5|100`,
	},
	templates: `
		12: (LPUSH|RPUSH) $key $element{1,4}
		3: (LPUSH|RPUSH) $key (e<0..9>|x^{100,400}){50,150}
		2: (LPUSHX|RPUSHX) $key $element{1,3}
		10: (LPOP|RPOP) $key [$count]
		3: LLEN $key
		6: LRANGE $key $index $index
		4: LRANGE $key 0 -1
		4: LINDEX $key $index
		// Redis cuts the index of a packed list to 32 bits, and so sets some element for an absurd one.
		5: ! LSET $key (8:<-6..6>|3:<-150..150>|x|1.5|100000) $element
		5: LINSERT $key (BEFORE|AFTER) $element $element
		4: LREM $key (4:<-3..3>|$int) $element
		3: LTRIM $key (3:<0..4> <-4..-1>|$index $index)
		5: LPOS $key $element [RANK (4:<-3..3>|$int)] [COUNT $count] [MAXLEN $count]
		4: LMOVE $key $key $end $end
		2: RPOPLPUSH $key $key
		4: LMPOP #($key){1,3} $end [COUNT $count]
		// Nothing here may block: there is an element, a bad argument or a transaction.
		2: RPUSH ready $element ; (BLPOP|BRPOP) $key{0,2} ready $timeout
		2: RPUSH ready $element ; BLMPOP $timeout 2 $key ready $end [COUNT $count]
		2: RPUSH ready $element ; (BLMOVE ready $key $end $end|BRPOPLPUSH ready $key) $timeout
		MULTI ; ((BLPOP|BRPOP) $key{1,2} 0|BLMOVE $key $key $end $end 0|BRPOPLPUSH $key $key 0|BLMPOP 0 1 $key $end) ; EXEC
		! (BLPOP $key|BRPOPLPUSH $key $key|BLMOVE $key $key ($end|UP) $end) (-1|x|""|1e100|nan|inf|-inf|9223372036854775)
		! BLMPOP (-1|x) (0|1|2|x) $key ($end|UP) [COUNT (0|1)]
		2: DEL $key
		(EXPIRE $key $seconds|PERSIST $key|TTL $key)
		(RENAME $key $own|COPY $key $own REPLACE)
	`,
})
