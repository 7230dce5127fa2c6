package differential

var _ = register(family{
	name:   "hashexpiry",
	keys:   `x<0..3>`,
	create: `HSET $own (6:(f<0..5> <0..9>){1,5}|(f<i> <i>){120,140}|(f<i> <i>){508,520})`,
	variables: map[string]string{
		"field":  `12:f<0..5>|f<0..140>`,
		"fields": `FIELDS #($field){1,3}`,
		"when":   `3:EX $seconds|PX $millis|EXAT (1|4000000000)|PXAT (1|4000000000123)`,
	},
	templates: `
		6: HSET $key ($field <0..9>){1,3}
		2: HINCRBY $key $field 1
		HDEL $key $field{1,3}
		4: HGETALL $key
		2: (HLEN $key|EXISTS $key|HGET $key $field)
		4: @7.4 HEXPIRE $key $seconds [NX|XX] $fields
		@7.4 HPEXPIRE $key $millis [NX|XX] $fields
		@7.4 ! HEXPIRE $key (0|-1|x|999999999999999) $fields
		6: @7.4 HEXPIREAT $key (8:400000000<0..3>|1) [NX|XX|GT|LT] $fields
		2: @7.4 HPEXPIREAT $key 400000000<0..3>001 [GT|LT] $fields
		6: @7.4 (HTTL|HPTTL|HEXPIRETIME|HPEXPIRETIME) $key $fields
		3: @7.4 HPERSIST $key $fields
		3: @8.0 HGETDEL $key $fields
		4: @8.0 HGETEX $key [$when|PERSIST] $fields
		6: @8.0 HSETEX $key [FNX|FXX] [$when|KEEPTTL] FIELDS #($field <0..9>){1,3}
		@7.4 HSET $own1 lasting 1 ; HPEXPIRE $own1 1 FIELDS 1 $field1 ; PAUSE ; HGETALL $own1 ; HGET $own1 $field1
		2: DEL $key
		2: (RENAME $key $own|COPY $key $own REPLACE)
	`,
})
