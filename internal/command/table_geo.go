package command

// Commands on places, which are kept in sorted sets.
var (
	GeoAdd = GroupGeo.declare(Spec{Name: "geoadd", Arity: -5, Keys: keys{at(1, RW|Updates)}, Flags: Write | DenyOOM | Quick, Since: "3.2.0",
		Syntax: "key [NX|XX] [CH] (longitude latitude member)...", Summary: "Add places or move them"})
	GeoDist = GroupGeo.declare(Spec{Name: "geodist", Arity: -4, Keys: keys{at(1, RO|Reads)}, Flags: ReadOnly | Quick, Since: "3.2.0",
		Syntax: "key member1 member2 [M|KM|FT|MI]", Summary: "Measure the way between two places"})
	GeoHash = GroupGeo.declare(Spec{Name: "geohash", Arity: -2, Keys: keys{at(1, RO|Reads)}, Flags: ReadOnly | Quick | Cacheable, Since: "3.2.0",
		Syntax: "key [member]...", Summary: "Read places as geohashes"})
	GeoPos = GroupGeo.declare(Spec{Name: "geopos", Arity: -2, Keys: keys{at(1, RO|Reads)}, Flags: ReadOnly | Quick | Cacheable, Since: "3.2.0",
		Syntax: "key [member]...", Summary: "Read the coordinates of places"})
	GeoRadius = GroupGeo.declare(Spec{Name: "georadius", Arity: -6, Keys: keys{at(1, RO|Reads), after("STORE", 6, 0, 0, OW|Updates), after("STOREDIST", 6, 0, 0, OW|Updates)}, finder: findGeoStore, Flags: Write | DenyOOM, Since: "3.2.0",
		Syntax: "key longitude latitude radius (M|KM|FT|MI) [WITHCOORD] [WITHDIST] [WITHHASH] [COUNT count [ANY]] [ASC|DESC] [STORE destination|STOREDIST destination]", Summary: "List or store the places around a point"})
	GeoRadiusRO = GroupGeo.declare(Spec{Name: "georadius_ro", Arity: -6, Keys: keys{at(1, RO|Reads)}, Flags: ReadOnly | Cacheable, Since: "3.2.10",
		Syntax: "key longitude latitude radius (M|KM|FT|MI) [WITHCOORD] [WITHDIST] [WITHHASH] [COUNT count [ANY]] [ASC|DESC]", Summary: "List the places around a point"})
	GeoRadiusByMember = GroupGeo.declare(Spec{Name: "georadiusbymember", Arity: -5, Keys: keys{at(1, RO|Reads), after("STORE", 5, 0, 0, OW|Updates), after("STOREDIST", 5, 0, 0, OW|Updates)}, finder: findGeoStore, Flags: Write | DenyOOM, Since: "3.2.0",
		Syntax: "key member radius (M|KM|FT|MI) [WITHCOORD] [WITHDIST] [WITHHASH] [COUNT count [ANY]] [ASC|DESC] [STORE destination|STOREDIST destination]", Summary: "List or store the places around another"})
	GeoRadiusByMemberRO = GroupGeo.declare(Spec{Name: "georadiusbymember_ro", Arity: -5, Keys: keys{at(1, RO|Reads)}, Flags: ReadOnly | Cacheable, Since: "3.2.10",
		Syntax: "key member radius (M|KM|FT|MI) [WITHCOORD] [WITHDIST] [WITHHASH] [COUNT count [ANY]] [ASC|DESC]", Summary: "List the places around another"})
	GeoSearch = GroupGeo.declare(Spec{Name: "geosearch", Arity: -7, Keys: keys{at(1, RO|Reads)}, Flags: ReadOnly | Cacheable, Since: "6.2.0",
		Syntax: "key (FROMMEMBER member|FROMLONLAT longitude latitude) (BYRADIUS radius (M|KM|FT|MI)|BYBOX width height (M|KM|FT|MI)) [ASC|DESC] [COUNT count [ANY]] [WITHCOORD] [WITHDIST] [WITHHASH]", Summary: "List the places in a circle or a box"})
	GeoSearchStore = GroupGeo.declare(Spec{Name: "geosearchstore", Arity: -8, Keys: keys{at(1, OW|Updates), at(2, RO|Reads)}, Flags: Write | DenyOOM, Since: "6.2.0",
		Syntax: "destination source (FROMMEMBER member|FROMLONLAT longitude latitude) (BYRADIUS radius (M|KM|FT|MI)|BYBOX width height (M|KM|FT|MI)) [ASC|DESC] [COUNT count [ANY]] [STOREDIST]", Summary: "Store the places in a circle or a box"})
)
