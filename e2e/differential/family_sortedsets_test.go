package differential

// Sorted sets cross the limits of the packed form: 128 members of 64 bytes. Ranges of names have
// one right answer only among equal scores, so they use keys of their own.
var _ = register(family{
	name:   "sortedsets",
	keys:   `zset<0..4>`,
	create: `ZADD $own (3:(<-5..9> m<0..9>){1,6}|(<0..40> m<i>){120,140})`,
	variables: map[string]string{
		"score":  `8:<-5..9>|4:$float|2:<-99..99>.<0..999999999><0..999999999>|<1..9>.<0..99999>e<-30..30>|$int`,
		"member": `12:m<0..9>|3:m<0..140>|2:<0..9>|""|"k\x00\xff"|n^{64,65}`,
		"bound":  `["("](8:<-6..12>|2:$float)|-inf|+inf|1e999|""`,
		"index":  `8:<-8..8>|<-150..150>|$int`,
		"limit":  `LIMIT (8:<-1..6>|$int) (8:<-1..6>|$int)`,
		"name":   `5:("("|"[")[(a|b)[<0..150>]]|-|+`,
		"names":  `DEL names ; ZADD names (2:(0 (a|b)<0..20>){1,9}|(0 (a|b)<i>){120,150})`,
		"weigh":  `[AGGREGATE (SUM|MIN|MAX)]`,
	},
	templates: `
		10: ZADD $key (NX|XX|GT|LT|CH){0,2} ($score $member){1,4}
		3: ZADD $key (NX|XX|GT|LT|CH){0,2} INCR $score $member
		ZADD $key [XX] ($score m<i>){124,132}
		ZADD $key (<0..300> m<i>){300,500}
		4: ZINCRBY $key $score $member
		4: ZREM $key $member{1,4}
		ZREM $key (m<i>){100,140}
		2: ZCARD $key
		3: (ZSCORE $key $member|ZMSCORE $key $member{1,4})
		4: (ZRANK|ZREVRANK) $key $member [WITHSCORE]
		3: ZCOUNT $key $bound $bound
		5: (ZRANGE|ZREVRANGE) $key $index $index [REV] [WITHSCORES]
		5: (ZRANGEBYSCORE|ZREVRANGEBYSCORE) $key $bound $bound [WITHSCORES] [$limit]
		4: ZRANGE $key $bound $bound BYSCORE [REV] [$limit] [WITHSCORES]
		ZRANGE $key 0 1 (BYSCORE|BYLEX|REV|WITHSCORES|$limit){1,3}
		4: ZRANGESTORE $key $key ($index $index|$bound $bound BYSCORE [$limit]) [REV]
		2: ZREMRANGEBYRANK $key $index $index
		2: ZREMRANGEBYSCORE $key $bound $bound
		3: $names ; (ZRANGEBYLEX|ZREVRANGEBYLEX) names $name $name [$limit] ; ZLEXCOUNT names $name $name ; DEL names
		2: $names ; (ZRANGE|ZRANGESTORE $own) names $name $name BYLEX [REV] [$limit] ; ZREMRANGEBYLEX names $name $name ; ZRANGE names 0 -1
		(ZRANGEBYLEX|ZLEXCOUNT|ZREMRANGEBYLEX) missing $name $name
		4: (ZPOPMIN|ZPOPMAX) $key [<0..5>|<0..200>]
		2: ZMPOP #($key){1,3} (MIN|MAX) [COUNT <0..5>]
		2: MULTI ; ((BZPOPMIN|BZPOPMAX) $key{1,3} 0|BZMPOP 0 #($key){1,3} (MIN|MAX) [COUNT <0..5>]) ; EXEC
		SADD plain $member{1,6}
		6: (ZUNION|ZINTER|ZDIFF) #(6:$key|plain){1,4} $weigh [WITHSCORES]
		3: (ZUNION|ZINTER) 2 $key (3:$key|plain) WEIGHTS $score $score $weigh WITHSCORES
		5: (ZUNIONSTORE|ZINTERSTORE|ZDIFFSTORE) $key #(6:$key|plain){1,3} [$weigh]
		2: ZINTERCARD #(6:$key|plain){1,3} [LIMIT <-1..5>]
		3: ZRANDMEMBER $key [(<-5..5>|<-700..700>) [WITHSCORES]]
		ZRANDMEMBER $key 5000 WITHSCORES => pairs
		3: ZSCAN $key 0 [MATCH (*|m1*|?|none)] [COUNT (10|1000|3|0)]
		// Redis unpacks the set that it sorts.
		2: ! COPY $own sorted ; SORT sorted (ALPHA|BY nosort) [DESC] [$limit] ; DEL sorted
		2: ! ZUNIONSTORE copied 1 $own ; OBJECT ENCODING copied ; ZADD copied 1 $member ; OBJECT ENCODING copied ; DEL copied
		4: DEL $key
		(EXPIRE $key $seconds|PERSIST $key|TTL $key)
		(RENAME $key $own|COPY $key $own REPLACE)
	`,
})
