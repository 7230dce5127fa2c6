package command

// Tiercel's own commands.
var (
	CacheBigKeys = GroupCache.declare(Spec{Name: "cache.bigkeys", Arity: -1, Flags: NoScript | NoMulti | Barrier, Categories: CatKeyspace | CatDangerous, Tips: RandomOutput,
		Syntax: "[count]", Summary: "List the keys that take the most memory"})
	CacheExplain = GroupCache.declare(Spec{Name: "cache.explain", Arity: 2, Keys: keys{at(1, RO|Reads)}, Flags: NoScript | NoMulti | Barrier, Categories: CatKeyspace | CatRead, Tips: RandomOutput,
		Syntax: "key", Summary: "Show a key's policy and how it is cached"})
	CacheHotKeys = GroupCache.declare(Spec{Name: "cache.hotkeys", Arity: -1, Flags: NoScript | NoMulti | Barrier, Categories: CatKeyspace | CatDangerous, Tips: RandomOutput,
		Syntax: "[count]", Summary: "List the keys that are used most"})
	CacheInvalidate = GroupCache.declare(Spec{Name: "cache.invalidate", Arity: 2, Flags: NoScript | NoMulti | Barrier, Categories: CatKeyspace | CatWrite | CatDangerous,
		Syntax: "pattern", Summary: "Drop the cached copies that match a pattern"})
	CacheStats = GroupCache.declare(Spec{Name: "cache.stats", Arity: 1, Flags: NoScript | NoMulti | Loading | Stale | Barrier, Tips: RandomOutput,
		Summary: "Report the hits, loads and freshness of each tier"})
	CacheSync = GroupCache.declare(Spec{Name: "cache.sync", Arity: -1, Flags: NoScript | NoMulti | Barrier, Categories: CatConnection,
		Syntax: "[timeout-ms]", Summary: "Wait until the cache reflects every earlier MySQL commit"})
	CacheVerify = GroupCache.declare(Spec{Name: "cache.verify", Arity: -1, Flags: Admin | NoScript | NoMulti | Barrier, Tips: RandomOutput,
		Syntax: "[MATCH pattern] [COUNT count]", Summary: "Compare cached copies with their rows"})
)
