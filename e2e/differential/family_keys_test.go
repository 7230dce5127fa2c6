package differential

var _ = register(family{
	name:   "keys",
	keys:   `20:k<0..5>|""|"k \x00\xff"|k^{300}`,
	create: `SET $own $value [$expiry]`,
	variables: map[string]string{
		"key":       `$own|$other`,
		"db":        `8:<0..2>|16|-1`,
		"condition": `6:[NX|XX|GT|LT]|(NX|XX|GT|LT){2}`,
		"pattern":   `*|k*|?1|"[hs]*"|"[^k]?"|"k[0-3]"|"\\k1"|*1*|k1|""|"k["|many1*`,
		"read":      `GET $key1|TYPE $key1|TTL $key1|HGETALL $key1|HLEN $key1|STRLEN $key1|KEYS *|SCAN 0 COUNT 1000`,
		"write": `APPEND $key1 x|INCR $key1|SETNX $key1 v|SET $key1 v (XX|KEEPTTL)|HSET $key1 f v|DEL $key1|PERSIST $key1|` +
			`EXPIRE $key1 $seconds|RENAME $key1 $own|RENAMENX $own $key1|COPY $key1 $own|COPY $own $key1|MOVE $key1 1`,
	},
	templates: `
		10: SET $own $value [$expiry]
		4: HSET $key (4:(f<0..9> $value){1,3}|(f<i> v){505,520})
		MSET (many<0..400> v){50,150}
		DEL (many<i>){400}
		4: (DEL|UNLINK) $key{1,3}
		4: (EXISTS|TOUCH) $key{1,4}
		3: TYPE $key
		4: (GET|HGETALL) $key
		4: EXPIRE $key (6:$seconds|$badTime) $condition
		4: PEXPIRE $key (6:$millis|$badTime) $condition
		4: EXPIREAT $key (6:$atSeconds|1|$badTime) $condition
		4: PEXPIREAT $key (6:$atMillis|1|$badTime) $condition
		10: (TTL|PTTL|EXPIRETIME|PEXPIRETIME) $key
		3: PERSIST $key
		6: (RENAME|RENAMENX) $key $key
		5: COPY $key $key [DB $db] [REPLACE]
		3: MOVE $key $db
		3: SELECT $db ; ($read|$write) ; SELECT 0
		SWAPDB $db $db
		(4:DBSIZE|SELECT <1..2> ; FLUSHDB [SYNC|ASYNC|NOW] ; SELECT 0)
		2: (20:DBSIZE|FLUSHALL [SYNC|ASYNC|NOW]|FLUSHDB)
		3: KEYS $pattern
		3: SCAN 0 [MATCH $pattern] [COUNT (10|100|1000|0)] [TYPE (string|hash|HASH|list)]
		2: @8.4 MSET ((a|b|-|"]"|"^"|"\\")^{0,3} v){4} ; KEYS (2:a|b|-|?|*|2:"["|2:"]"|"^"|"\\")^{0,6}
		@8.4 ! HSCAN none (""|-1|-0|-01|" -1"|+1|01|" 1"|"1 "|"1\x00"|1.5|++1|18446744073709551615|18446744073709551616)
		@8.4 ! (EXPIREAT $key1 9223372036854775|PEXPIREAT $key1 9223372036854775807) ; (EXPIRETIME|PEXPIRETIME) $key1
		RANDOMKEY
		// The last EXISTS makes both servers collect the key, which DBSIZE would count.
		PEXPIRE $key1 1 ; PAUSE ; ($read|$write) ; EXISTS $key1
	`,
})
