package differential

// Hashes cross the limits of the packed form, 128 fields and 64 bytes, both ways.
var _ = register(family{
	name:   "hashes",
	keys:   `h<0..3>`,
	create: `HSET $own (4:(f<0..9> v<i>){1,5}|(f<i> <i>){120,140})`,
	variables: map[string]string{
		"field": `24:f<0..9>|8:f<0..140>|2:<-2..2>|""|"\x00\xff"|g^{64,65}`,
		"short": `5:v<0..9>|3:<-20..20>|""`,
		"item":  `8:$short|$value`,
	},
	templates: `
		10: HSET $key ($field $item){1,4}
		2: HSET $key (f<i> $short){508,516}
		HSET $key (f<0..500> $short){100,200}
		2: HMSET $key ($field $item){1,3}
		3: HSETNX $key $field $item
		6: HDEL $key $field{1,4}
		2: HDEL $key (f<i>){100,140}
		6: HGET $key $field
		3: HMGET $key $field{1,5}
		6: HGETALL $key
		4: (HKEYS|HVALS) $key
		3: HLEN $key
		4: (HEXISTS|HSTRLEN) $key $field
		4: HINCRBY $key $field $int
		4: HINCRBYFLOAT $key $field $float
		3: HRANDFIELD $key [<-5..5> [WITHVALUES]|(<-200..200>|-9223372036854775808) [WITHVALUES]]
		HRANDFIELD $key 5000 (=> unordered|WITHVALUES => pairs)
		3: HSCAN $key 0 [MATCH (*|f1*|f?|"f[2-4]*"|none)] [COUNT (10|100|1000|3|0)]
		@7.4 HSCAN $key 0 [MATCH f1*] [COUNT 50] NOVALUES
		// Applications rely on a small hash keeping the order of its fields.
		2: DEL $own1 ; HSET $own1 (f<0..20> $short){1,12} ; HDEL $own1 f<0..20> ; HSET $own1 f<0..20> v ; (HGETALL|HKEYS|HVALS) $own1 => exact
		3: DEL $key
		(EXPIRE $key $seconds|PERSIST $key|TTL $key)
		(RENAME $key $own|COPY $key $own REPLACE)
	`,
})
