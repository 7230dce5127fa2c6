package differential

// Sets cross the limits of the packed forms: 512 integers, and 128 members of 64 bytes.
var _ = register(family{
	name:   "sets",
	keys:   `set<0..4>`,
	create: `SADD $own (3:(m<0..9>){1,6}|3:(<-5..9>){1,6}|(m<i>){120,140})`,
	variables: map[string]string{
		"number": `12:<-5..9>|2:<0..600>|32767|-32769|2147483648|$int`,
		"member": `12:m<0..9>|12:$number|3:m<0..140>|""|01|-0|"\x00\xff"|n^{64,65}`,
	},
	templates: `
		8: SADD $key $member{1,4}
		5: SADD $key $number{1,6}
		SADD $key (m<i>){124,132}
		SADD $key (<i>){505,520}
		6: SREM $key $member{1,4}
		2: SREM $key ((m<i>){100,140}|(<i>){490,520})
		3: SCARD $key
		3: SISMEMBER $key $member
		3: SMISMEMBER $key $member{1,4}
		6: SMEMBERS $key
		5: SMOVE $key $key $member
		8: (SINTER|SUNION|SDIFF) $key{1,4}
		6: (SINTERSTORE|SUNIONSTORE|SDIFFSTORE) $key $key{1,4}
		SADD few0 $member ; SADD few1 $member ; SADD few2 $member ; SDIFFSTORE $own $key few0 few1 few2 $own ; DEL few0 few1 few2
		3: SINTERCARD #($key){1,3} [LIMIT <-1..5>]
		3: SRANDMEMBER $key [<-5..5>|<-700..700>|-9223372036854775808]
		SRANDMEMBER $key 5000 => unordered
		3: SPOP $key1 [<0..5>|<0..600>|-1|x|1 1] ; SCARD $own ; DEL $key1
		SPOP $key 5000 => unordered
		3: SSCAN $key 0 [MATCH (*|m1*|?|none)] [COUNT (10|1000|3|0)]
		// Applications rely on the order of a small set: integers sorted, and others as they came.
		3: DEL $own1 ; SADD $own1 $number{1,12} ; SREM $own1 $number ; (SMEMBERS|SUNION|SINTER|SDIFF) $own1 => exact
		2: DEL $own1 ; SADD $own1 ($number|m<0..9>){1,12} ; SREM $own1 $member ; SMEMBERS $own1 => exact
		DEL $own1 few ; SADD $own1 $number{1,9} ; SADD few $number{1,9} ; (SUNION|SINTER|SDIFF) $own1 few => exact ; (SUNIONSTORE|SINTERSTORE|SDIFFSTORE) few few $own1 ; SMEMBERS few => exact
		4: DEL $key
		(EXPIRE $key $seconds|PERSIST $key|TTL $key)
		(RENAME $key $own|COPY $key $own REPLACE)
	`,
})
