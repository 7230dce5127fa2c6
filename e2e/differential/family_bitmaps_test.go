package differential

var _ = register(family{
	name:   "bitmaps",
	keys:   `b<0..3>`,
	create: `SET $own $bits`,
	variables: map[string]string{
		"bits":    `4:("\x00"|"\xff"|"\x10"|a|"\xfe")^{1,20}|"\x00"^{1,40}[a]|"\xff"^{1,40}[a]|(a|"\xf3")^{2000,4200}|$value`,
		"bit":     `8:<0..130>|<0..40000>|-1|4294967296`,
		"index":   `6:<-12..12>|3:<-200..200>|9223372036854775807|-9223372036854775807`,
		"field":   `(8:(i|u)<1..64>|2:i64|u63|2:(i|u)8|i0|u65|I8|U8) (6:$bit|2:"#"<-1..9>)`,
		"operand": `4:<-300..300>|<-5000000000..5000000000>|[-]4611686018427387904|9223372036854775807`,
	},
	templates: `
		6: SET $key $bits
		8: SETBIT $key $bit (0|1)
		4: GETBIT $key $bit
		8: BITCOUNT $key [3:$index $index [BIT|BYTE]]
		10: BITPOS $key (0|1) [3:$index [3:$index [BIT|BYTE]]]
		6: BITOP (AND|OR|XOR) $key $key{1,4}
		2: BITOP NOT $key $key
		4: @8.2 BITOP (DIFF|DIFF1|ANDOR|ONE) $key $key{1,4}
		16: BITFIELD $key (GET $field|SET $field $operand|INCRBY $field $operand|OVERFLOW (WRAP|SAT|FAIL)){0,4}
		8: BITFIELD $key OVERFLOW (SAT|FAIL) (SET $field $operand|INCRBY $field $int){1,3}
		3: BITFIELD_RO $key (8:GET $field|SET $field 1|OVERFLOW SAT){0,3}
		4: GET $key
		2: DEL $key
		(EXPIRE $key $seconds|TTL $key)
	`,
})

// The strings are compared too, so both forms and the change between them must match Redis's to the byte.
var _ = register(family{
	name:   "hyperloglogs",
	keys:   `p<0..3>`,
	create: `DEL $own1 ; PFADD $own1 m<0..999>{0,9}`, // a PFADD that meets damage leaves half its work in Redis
	templates: `
		10: PFADD $key (m<0..99>|$value){0,5}
		4: PFADD $key <0..99999999>{100,700}
		8: PFCOUNT $key
		4: PFCOUNT $key{2,3}
		5: PFMERGE $key{1,3}
		5: GET $key
		3: DEL $key
		SET $own1 "HYLL\x01\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x80" ; APPEND $own1 ("\x7f\xfe"|"\x7f\xff\x80"|"\x7f\xff\x7f\xff") ; (PFCOUNT|PFMERGE) $own1 ; DEL $own1
		SET $own (HYLL|"HYLL\x00"x^{11,20}|"HYLL\x02"x^{20})
		(EXPIRE $key $seconds|TTL $key|COPY $key $own REPLACE)
	`,
})
