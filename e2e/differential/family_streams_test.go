package differential

// IDs are spelled out, or follow one from the far future, so that none depends on the clock.
var _ = register(family{
	name:   "streams",
	keys:   `x<0..2>`,
	create: `DEL $own1 ; (XADD $own1 <i>-* f v<i> ;){1,12} XGROUP CREATE $own1 g0 0`,
	variables: map[string]string{
		"id":      `12:<0..14>-<0..1>|6:<0..14>|3:<0..260>[-<0..1>]|$oddID`,
		"oddID":   `0-0|1-|-1|1-2-3|+1-+0|007-00|" 1"|5-*|-|+|18446744073709551615[-1844674407370955161(4|5)]|18446744073709551616`,
		"start":   `4:-|4:$id|"("$id|+`,
		"end":     `4:+|4:$id|"("$id|-`,
		"group":   `6:g0|2:g1|""`,
		"reader":  `6:c<0..2>|"c\x00"`,
		"fields":  `4:f $value|f $value g $value|(f<0..2> $value){1,4}`,
		"trim":    `(MAXLEN [=] <0..30>|MINID [=] $id|2:(MAXLEN "~" <0..200>|MINID "~" <0..260>) [LIMIT <0..150>])`,
		"idle":    `4:0|-1|100000000`,
		"readID":  `3:$id|0|"$"|+|">"`,
		"groupID": `10:">"|3:0|2:$id|"$"`,
	},
	templates: `
		10: ! XADD $key [NOMKSTREAM] (<0..30>-*|<0..300>-<0..1>|$id) $fields
		4: ! XADD $key $trim <0..300>-* $fields
		! XADD $key ($trim|LIMIT <-1..1>|MAXLEN (-1|x|"~")|NOMKSTREAM){1,3} $id (f|f v|f v g)
		! XADD $key1 9999999999999-<0..9> f v ; XADD $key1 * $fields
		3: DEL $own1 ; (XADD $own1 <i>-* $fields ;){1,15} XGROUP CREATE $own1 g0 (0|"$"|$id)
		DEL $own1 ; (XADD $own1 <i>-* (8:f <i>|$fields) ;){90,260} XTRIM $own1 $trim ; XGROUP CREATE $own1 g0 0
		DEL $own1 ; (XADD $own1 <i>000-* f (x^{20,140}|$int) ;){60,160} XTRIM $own1 MAXLEN "~" <0..60>
		5: XTRIM $key $trim
		6: XDEL $key $id{1,4}
		XDEL $key (<i>-0){5,150}
		3: XLEN $key
		6: XRANGE $key $start $end [COUNT <-1..8>]
		5: XREVRANGE $key $end $start [COUNT <-1..8>]
		3: XSETID $key $id [ENTRIESADDED <-1..40>] [MAXDELETEDID $id]
		6: XREAD [COUNT <-1..4>] STREAMS (3:$key $readID|$key $key $readID $readID|$key $key 0)
		XREAD (BLOCK (-1|x|9223372036854775807)|COUNT x|NOACK|GROUP g c|x) STREAMS $key 0
		MULTI ; XREAD BLOCK 0 STREAMS $key $readID ; XREADGROUP GROUP $group $reader BLOCK 0 STREAMS $key ">" ; EXEC
		16: XREADGROUP GROUP $group $reader [COUNT <0..4>|COUNT 2] (4:|NOACK) STREAMS (4:$key $groupID|$key $key $groupID $groupID)
		5: XGROUP CREATE $key $group (0|"$"|$id) [MKSTREAM] [ENTRIESREAD <-2..20>]
		4: XGROUP SETID $key $group (0|"$"|$id) [ENTRIESREAD <-2..20>]
		XGROUP DESTROY $key $group
		3: XGROUP (CREATECONSUMER|DELCONSUMER) $key $group $reader
		5: XACK $key $group $id{1,4}
		4: XPENDING $key $group
		6: XPENDING $key $group [IDLE $idle] $start $end <-1..20> [$reader]
		8: ! XCLAIM $key $group $reader $idle $id{1,4} [IDLE (0|500000000)|TIME (-5|9999999999999)] [RETRYCOUNT <-1..9>] [FORCE] [JUSTID] [LASTID $id]
		! XCLAIM $key $group $reader (0|x) $id (IDLE|TIME|RETRYCOUNT|LASTID|x) [x]
		6: ! XAUTOCLAIM $key $group $reader $idle $start [COUNT <0..4>] [JUSTID]
		! XAUTOCLAIM $key $group $reader (0|x) (0|x) (COUNT [x|9223372036854775807]|x)
		8: XINFO GROUPS $key
		3: XINFO CONSUMERS $key $group
		5: XINFO STREAM $key [FULL [COUNT <-1..3>]]
		DEL $key
		(RENAME $key $own|2:COPY $key $own REPLACE)
	`,
})
