package differential

// No two places coincide, since Redis orders equal distances by chance. A stored distance may
// differ in its last digit, as sines do between libraries, so only the order of those is compared.
var _ = register(family{
	name:   "places",
	keys:   `places<0..2>`,
	create: `GEOADD $own (<10..12>.<1000..9999> <40..42>.<1000..9999> p<0..9>){1,6}`,
	variables: map[string]string{
		"point":  `6:<10..12>.<1000..9999> <40..42>.<1000..9999>|3:<-179..179>.<1000..9999> <-84..84>.<1000..9999>|[-]179.9<100..999> <-1..1>.<1000..9999>`,
		"place":  `8:p<0..9>|p<0..200>`,
		"length": `6:<0..300>|<0..9>.5|2:<0..4000>`,
		"unit":   `5:km|M|ft|mi`,
		"area":   `(FROMMEMBER $place|FROMLONLAT $point) (BYRADIUS $length $unit|BYBOX $length $length $unit)`,
		"order":  `[ASC|DESC] [COUNT <1..6> [ANY]]`,
		"with":   `(WITHCOORD|WITHDIST|WITHHASH){0,2}`,
	},
	templates: `
		6: ! GEOADD $own (NX|XX|CH){0,2} ($point $place){1,4}
		GEOADD $own ($point p<i>){100,200} => exact
		2: GEOADD $key ((180|-180|181|inf|x) (85.05112878|-85.05112878|86|0) edge) ; GEOPOS $key edge ; GEOHASH $key edge ; ZREM $key edge
		4: (GEOPOS|GEOHASH) $own $place{0,4}
		4: GEODIST $own $place $place [$unit]
		8: GEOSEARCH $own $area $order $with
		4: (GEORADIUS|GEORADIUS_RO) $own $point $length $unit $order $with
		4: (GEORADIUSBYMEMBER|GEORADIUSBYMEMBER_RO) $own $place $length $unit $order $with
		3: GEOSEARCHSTORE $own $own $area $order [5:|WITHDIST]
		2: (GEORADIUS $own $point|GEORADIUSBYMEMBER $own $place) $length $unit $order STORE $own
		2: (GEOSEARCHSTORE near $own $area STOREDIST|GEORADIUS $own $point $length $unit STOREDIST near) ; ZRANGE near 0 -1 ; DEL near
		! GEOSEARCH $own (FROMMEMBER $place|FROMLONLAT $point|BYRADIUS 1 km|BYBOX 1 1 km|ANY|STOREDIST|STORE x){2,4}
		! (GEOPOS|GEODIST|GEOSEARCH) $other none none
		ZREM $own $place
		DEL $own
	`,
})
