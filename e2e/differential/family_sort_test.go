package differential

// SORT reads keys of its own, in which no order is left to chance: sets hold few members, and
// weights under ALPHA all differ. Redis collates by its locale, so texts are of one case.
var _ = register(family{
	name:   "sort",
	keys:   `sort<0..3>`,
	create: `RPUSH $own (<0..9>){1,8}`,
	variables: map[string]string{
		"element": `60:<0..9>|4:<-9..9>.5|1e2|inf|""|x`,
		"weight":  `30:<-5..5>|4:$float|""|" 1"|"1 "|0x10|nan|1e999|x`,
		"limit":   `LIMIT (8:<-1..6>|$int) (8:<-1..6>|$int)`,
		"get":     `GET (3:"#"|3:w*|3:o*"->"f|o*"->"|o*"->"none|w*"->"f|o*|fixed|sort*)`,
		"order":   `(ASC|DESC|$limit|$get){0,3}`,
		"sort":    `SORT|SORT_RO`,
	},
	templates: `
		6: DEL $own1 ; (RPUSH|SADD) $own1 $element{1,12}
		DEL $own1 ; RPUSH $own1 (<0..3000>){1500,2500}
		4: SET w<0..9> $weight
		3: HSET o<0..9> f $weight
		DEL (w|o)<0..9>
		12: ! $sort $own [BY (w*|o*"->"f|none*)] $order
		4: ! $sort $own ALPHA $order
		5: ! $sort $own BY nosort $order
		5: ! SORT $own [BY (w*|nosort)] $order STORE (3:stored|w<0..9>) ; LRANGE stored 0 -1
		2: ! SORT $own (ALPHA|BY nosort) [DESC] [$limit] STORE $own
		2: DEL few ; RPUSH few (<i>){1,6} ; MSET (a<i> t<0..9>-<i>){5} ; $sort few BY a* ALPHA $order
		MULTI ; $sort $own BY nosort ; EXEC
		$sort (w0|o0|missing) [ALPHA] [STORE stored]
		2: ! $sort $own (LIMIT [1 [x]]|LIMIT x 1|BY|GET|STORE|NX|ALPHA "")
		(EXPIRE stored $seconds|TTL stored)
	`,
})
