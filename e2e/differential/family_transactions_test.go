package differential

var _ = register(family{
	name:   "transactions",
	keys:   `t<0..2>`,
	create: `SET $own <0..9>`,
	variables: map[string]string{
		"request": `3:GET $key|2:SET $key $value [NX|$expiry]|INCR $key|DEL $key|3:HGETALL $key|TTL $key|PERSIST $key|` +
			`2:HSET $key (f<i> $value){1,12}|HDEL $key f<0..9>|RENAME $key $own|MOVE $key 1|PING|ECHO $value|KEYS *`,
		"refused": `NOSUCH [$value]|GET|CLIENT NOSUCH|MULTI|WATCH $key|UNWATCH|SET k v EX|EXEC x`,
	},
	templates: `
		10: $request
		6: MULTI ; ((20:$request|$refused) ;){0,5} (8:EXEC|DISCARD)
		3: WATCH $key{1,2}
		UNWATCH
		(EXEC|DISCARD)
		MULTI ; SELECT 1 ; $request ; EXEC ; $request ; SELECT 0
		(3:SWAPDB 0 1|FLUSHDB|FLUSHALL)
		WATCH $key1 ; PEXPIRE $key1 1 ; PAUSE ; MULTI ; EXEC ; EXISTS $key1
	`,
})
