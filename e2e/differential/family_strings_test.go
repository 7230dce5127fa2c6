package differential

var _ = register(family{
	name:   "strings",
	keys:   `s<0..4>`,
	create: `SET $own $value`,
	variables: map[string]string{
		"offset":  `8:<-12..12>|<-300..300>|9223372036854775807|-9223372036854775808`,
		"letters": `(a|b|c)^{1,24}`,
		"oddFloat": `[-|+](<0..9>^{1,25}[.<0..9>^{0,25}][(e|E)[-|+]<0..40>]|<1..9>e[-](308|324|400|4932|4933|4950|4952|99999)|` +
			`0e99999|0x<0..99>[.8][p[-]<0..9>]|0x1ffffffffffffff1|0x1p2000|0x|infinity|INF|infi|.|e1|1e|1e+|1_0|0b1|0o7|1p1|"1\x00")`,
		"digest":    `9555e8555c62dcfd|9555E8555C62DCFD|0000000000000000|zzzzzzzzzzzzzzzz`, // the first two are hello's
		"setOption": `NX|XX|GET|KEEPTTL|$expiry`,
	},
	templates: `
		8: SET $key $value
		8: SET $key $value [NX|XX] [GET] [KEEPTTL|4:$expiry]
		2: SET $key $value $setOption{2,3}
		SET $key $value (EX|PX|EXAT|PXAT) (0|-1|x|1.5|-9223372036854775808)
		SET $key $value (EX|PX|EXAT) 9223372036854775807
		@8.4 SET $key $value (EXAT|PXAT) 1 [GET]
		3: @8.4 SET $key $value (IFEQ|IFNE) $value [GET] [KEEPTTL|$expiry|NX|XX]
		2: @8.4 SET $key1 $value1 ; (SET $key1 $value (IFEQ|IFNE) $value1 [GET]|DELEX $key1 (IFEQ|IFNE) $value1)
		2: DELEX $key [(IFEQ|IFNE) $value]
		2: @8.4 DIGEST $key
		3: @8.4 SET $own1 (3:hello|$value) ; (SET $own1 $value (IFDEQ|IFDNE) $digest [GET]|DELEX $own1 (IFDEQ|IFDNE) $digest)
		// With GET, Redis answers a digest of the wrong length twice.
		2: @8.4 ! (SET $key $value|DELEX $key) ((IFDEQ|IFDNE|IFEQ) ($digest|abc)){1,2} (4:|NX|XX)
		SET $key z^{5000,20000}
		2: SETNX $key $value
		2: SETEX $key (5:$seconds|$badTime) $value
		2: PSETEX $key (5:$millis|$badTime) $value
		2: MSET ($key $value){1,4}
		2: MSETNX ($key $value){1,3}
		10: GET $key
		3: MGET $key{1,5}
		2: GETSET $key $value
		2: GETDEL $key
		4: GETEX $key [PERSIST|4:$expiry]
		@8.4 GETEX $key ((EX|PX) $badTime|(EXAT|PXAT) (0|1|-1)|PERSIST $expiry|$expiry $expiry)
		4: APPEND $key $value
		2: STRLEN $key
		4: @8.4 (4:GETRANGE|SUBSTR) $key $offset $offset
		GETRANGE $key <0..5> <-1..9>
		3: SETRANGE $key (8:<0..12>|2:<50..300>|-1) $value
		! SETRANGE $key (536870912|9223372036854775807) (x|"")
		3: SET $key (3:$int|$float)
		4: (INCR|DECR) $key
		5: (INCRBY|DECRBY) $key $int
		5: INCRBYFLOAT $key $float
		3: SET $own1 ($oddFloat|$float) ; INCRBYFLOAT $own1 ($oddFloat|$float)
		2: MSET $own1 $letters $own2 $letters ; LCS $own1 $own2 [LEN|3:IDX [MINMATCHLEN <-1..4>] [WITHMATCHLEN]]
		MSET $own1 $letters $own2 "" ; LCS ($own1|$own2|$other) ($own1|$own2|none) [LEN] [IDX] [MINMATCHLEN [x]|x]
		2: DEL $key
		3: (TTL|PEXPIRETIME) $key
		EXPIRE $key $seconds
	`,
})
