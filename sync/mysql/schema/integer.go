package schema

// BigInteger returns a BIGINT column of no table, for a placeholder that is a count or a bound.
func BigInteger(name string, unsigned bool) *Column {
	c := &Column{Name: name, Kind: Integer, Type: "bigint", size: 8, unsigned: unsigned}
	if unsigned {
		c.Type += " unsigned"
	}
	return c
}
