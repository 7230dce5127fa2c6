package command

// Commands about the server.
var (
	ACL = GroupServer.declare(Spec{Name: "acl", Arity: -2, Flags: Barrier, Since: "6.0.0",
		Summary: "Manage users and their rights"})
	ACLCat = ACL.declare(Spec{Name: "cat", Arity: -2, Flags: NoScript | Loading | Stale, Since: "6.0.0",
		Syntax: "[category]", Summary: "List the categories, or the commands in one"})
	ACLDelUser = ACL.declare(Spec{Name: "deluser", Arity: -3, Flags: Admin | NoScript | Loading | Stale, Tips: AllNodes | AllSucceeded, Since: "6.0.0",
		Syntax: "username...", Summary: "Remove users and close their connections"})
	ACLDryRun = ACL.declare(Spec{Name: "dryrun", Arity: -4, Flags: Admin | NoScript | Loading | Stale, Since: "7.0.0",
		Syntax: "username command [arg]...", Summary: "Tell whether a user may run a command"})
	ACLGenPass = ACL.declare(Spec{Name: "genpass", Arity: -2, Flags: NoScript | Loading | Stale, Since: "6.0.0",
		Syntax: "[bits]", Summary: "Make a random password"})
	ACLGetUser = ACL.declare(Spec{Name: "getuser", Arity: 3, Flags: Admin | NoScript | Loading | Stale, Since: "6.0.0",
		Syntax: "username", Summary: "Describe a user"})
	ACLList = ACL.declare(Spec{Name: "list", Arity: 2, Flags: Admin | NoScript | Loading | Stale, Since: "6.0.0",
		Summary: "List every user's rules"})
	ACLLoad = ACL.declare(Spec{Name: "load", Arity: 2, Flags: Admin | NoScript | Loading | Stale, Since: "6.0.0",
		Summary: "Read the users from their file"})
	ACLLog = ACL.declare(Spec{Name: "log", Arity: -2, Flags: Admin | NoScript | Loading | Stale, Since: "6.0.0",
		Syntax: "[count|RESET]", Summary: "Show or clear recent refusals"})
	ACLSave = ACL.declare(Spec{Name: "save", Arity: 2, Flags: Admin | NoScript | Loading | Stale, Tips: AllNodes | AllSucceeded, Since: "6.0.0",
		Summary: "Write the users to their file"})
	ACLSetUser = ACL.declare(Spec{Name: "setuser", Arity: -3, Flags: Admin | NoScript | Loading | Stale, Tips: AllNodes | AllSucceeded, Since: "6.0.0",
		Syntax: "username [rule]...", Summary: "Add a user or apply rules to one"})
	ACLUsers = ACL.declare(Spec{Name: "users", Arity: 2, Flags: Admin | NoScript | Loading | Stale, Since: "6.0.0",
		Summary: "List the user names"})
	ACLWhoAmI = ACL.declare(Spec{Name: "whoami", Arity: 2, Flags: NoScript | Loading | Stale, Since: "6.0.0",
		Summary: "Name this connection's user"})
	ACLHelp      = ACL.declareHelp("6.0.0", 0)
	BgRewriteAOF = GroupServer.declare(Spec{Name: "bgrewriteaof", Arity: 1, Flags: Admin | NoScript | NoAsyncLoading, Since: "1.0.0",
		Summary: "Compact the log in the background"})
	BgSave = GroupServer.declare(Spec{Name: "bgsave", Arity: -1, Flags: Admin | NoScript | NoAsyncLoading, Since: "1.0.0",
		Syntax: "[SCHEDULE]", Summary: "Write a snapshot in the background"})
	Command = GroupServer.declare(Spec{Name: "command", Arity: -1, Flags: Loading | Stale, Categories: CatConnection, Tips: RandomOrder, Since: "2.8.13",
		Summary: "Describe every command"})
	CommandCount = Command.declare(Spec{Name: "count", Arity: 2, Flags: Loading | Stale, Categories: CatConnection, Since: "2.8.13",
		Summary: "Count the commands"})
	CommandDocs = Command.declare(Spec{Name: "docs", Arity: -2, Flags: Loading | Stale, Categories: CatConnection, Tips: RandomOrder, Since: "7.0.0",
		Syntax: "[command-name]...", Summary: "Show the purpose and syntax of commands"})
	CommandGetKeys = Command.declare(Spec{Name: "getkeys", Arity: -3, Flags: Loading | Stale, Categories: CatConnection, Since: "2.8.13",
		Syntax: "command [arg]...", Summary: "List the keys in a request"})
	CommandGetKeysAndFlags = Command.declare(Spec{Name: "getkeysandflags", Arity: -3, Flags: Loading | Stale, Categories: CatConnection, Since: "7.0.0",
		Syntax: "command [arg]...", Summary: "List the keys in a request and how each is used"})
	CommandInfo = Command.declare(Spec{Name: "info", Arity: -2, Flags: Loading | Stale, Categories: CatConnection, Tips: RandomOrder, Since: "2.8.13",
		Syntax: "[command-name]...", Summary: "Show the arity, flags and key positions of commands"})
	CommandList = Command.declare(Spec{Name: "list", Arity: -2, Flags: Loading | Stale, Categories: CatConnection, Tips: RandomOrder, Since: "7.0.0",
		Syntax: "[FILTERBY (MODULE module-name|ACLCAT category|PATTERN pattern)]", Summary: "List the command names"})
	CommandHelp = Command.declareHelp("5.0.0", CatConnection)
	Config      = GroupServer.declare(Spec{Name: "config", Arity: -2, Flags: Barrier, Since: "2.0.0",
		Summary: "Read and change settings"})
	ConfigGet = Config.declare(Spec{Name: "get", Arity: -3, Flags: Admin | NoScript | Loading | Stale, Since: "2.0.0",
		Syntax: "parameter...", Summary: "Read the settings that match patterns"})
	ConfigResetStat = Config.declare(Spec{Name: "resetstat", Arity: 2, Flags: Admin | NoScript | Loading | Stale, Tips: AllNodes | AllSucceeded, Since: "2.0.0",
		Summary: "Zero the statistics"})
	ConfigRewrite = Config.declare(Spec{Name: "rewrite", Arity: 2, Flags: Admin | NoScript | Loading | Stale, Tips: AllNodes | AllSucceeded, Since: "2.8.0",
		Summary: "Write the settings to their file"})
	ConfigSet = Config.declare(Spec{Name: "set", Arity: -4, Flags: Admin | NoScript | Loading | Stale, Tips: AllNodes | AllSucceeded, Since: "2.0.0",
		Syntax: "(parameter value)...", Summary: "Change settings"})
	ConfigHelp = Config.declareHelp("5.0.0", 0)
	DBSize     = GroupServer.declare(Spec{Name: "dbsize", Arity: 1, Flags: ReadOnly | Fast, Categories: CatKeyspace, Tips: AllShards | SumReplies, Since: "1.0.0",
		Summary: "Count this database's keys"})
	Debug = GroupServer.declare(Spec{Name: "debug", Arity: -2, Flags: Admin | NoScript | Loading | Stale, Since: "1.0.0",
		Summary: "Run a testing aid"})
	FlushAll = GroupServer.declare(Spec{Name: "flushall", Arity: -1, Flags: Write | OnlyDeletes, Categories: CatKeyspace | CatDangerous, Tips: AllShards | AllSucceeded, Since: "1.0.0",
		Syntax: "[ASYNC|SYNC]", Summary: "Empty every database"})
	FlushDB = GroupServer.declare(Spec{Name: "flushdb", Arity: -1, Flags: Write | OnlyDeletes, Categories: CatKeyspace | CatDangerous, Tips: AllShards | AllSucceeded, Since: "1.0.0",
		Syntax: "[ASYNC|SYNC]", Summary: "Empty this database"})
	Info = GroupServer.declare(Spec{Name: "info", Arity: -1, Flags: Loading | Stale, Categories: CatDangerous, Tips: RandomOutput | AllShards | SpecialResponse, Since: "1.0.0",
		Syntax: "[section]...", Summary: "Report the server's state and statistics"})
	LastSave = GroupServer.declare(Spec{Name: "lastsave", Arity: 1, Flags: Loading | Stale | Fast, Categories: CatAdmin | CatDangerous, Tips: RandomOutput, Since: "1.0.0",
		Summary: "Read the Unix time of the last snapshot"})
	Latency = GroupServer.declare(Spec{Name: "latency", Arity: -2, Since: "2.8.13",
		Summary: "Inspect slow events"})
	LatencyDoctor = Latency.declare(Spec{Name: "doctor", Arity: 2, Flags: Admin | NoScript | Loading | Stale, Tips: RandomOutput | AllNodes | SpecialResponse, Since: "2.8.13",
		Summary: "Explain recent slow events"})
	LatencyGraph = Latency.declare(Spec{Name: "graph", Arity: 3, Flags: Admin | NoScript | Loading | Stale, Tips: RandomOutput | AllNodes | SpecialResponse, Since: "2.8.13",
		Syntax: "event", Summary: "Draw an event's recent delays"})
	LatencyHistogram = Latency.declare(Spec{Name: "histogram", Arity: -2, Flags: Admin | NoScript | Loading | Stale, Tips: RandomOutput | AllNodes | SpecialResponse, Since: "7.0.0",
		Syntax: "[command]...", Summary: "Show how long commands have taken"})
	LatencyHistory = Latency.declare(Spec{Name: "history", Arity: 3, Flags: Admin | NoScript | Loading | Stale, Tips: RandomOutput | AllNodes | SpecialResponse, Since: "2.8.13",
		Syntax: "event", Summary: "List an event's recent delays"})
	LatencyLatest = Latency.declare(Spec{Name: "latest", Arity: 2, Flags: Admin | NoScript | Loading | Stale, Tips: RandomOutput | AllNodes | SpecialResponse, Since: "2.8.13",
		Summary: "Show each event's last and worst delay"})
	LatencyReset = Latency.declare(Spec{Name: "reset", Arity: -2, Flags: Admin | NoScript | Loading | Stale, Tips: AllNodes | SumReplies, Since: "2.8.13",
		Syntax: "[event]...", Summary: "Forget recorded delays"})
	LatencyHelp = Latency.declareHelp("2.8.13", 0)
	Lolwut      = GroupServer.declare(Spec{Name: "lolwut", Arity: -1, Flags: ReadOnly | Fast, Since: "5.0.0",
		Syntax: "[VERSION version]", Summary: "Show the version"})
	Memory = GroupServer.declare(Spec{Name: "memory", Arity: -2, Since: "4.0.0",
		Summary: "Inspect the use of memory"})
	MemoryDoctor = Memory.declare(Spec{Name: "doctor", Arity: 2, Tips: RandomOutput | AllShards | SpecialResponse, Since: "4.0.0",
		Summary: "Explain memory problems"})
	MemoryMallocStats = Memory.declare(Spec{Name: "malloc-stats", Arity: 2, Tips: RandomOutput | AllShards | SpecialResponse, Since: "4.0.0",
		Summary: "Show the allocator's statistics"})
	MemoryPurge = Memory.declare(Spec{Name: "purge", Arity: 2, Tips: AllShards | AllSucceeded, Since: "4.0.0",
		Summary: "Give free memory back to the system"})
	MemoryStats = Memory.declare(Spec{Name: "stats", Arity: 2, Tips: RandomOutput | AllShards | SpecialResponse, Since: "4.0.0",
		Summary: "Break down the memory in use"})
	MemoryUsage = Memory.declare(Spec{Name: "usage", Arity: -3, Keys: keys{at(2, RO)}, Flags: ReadOnly, Since: "4.0.0",
		Syntax: "key [SAMPLES count]", Summary: "Estimate the bytes that a key takes"})
	MemoryHelp = Memory.declareHelp("4.0.0", 0)
	Module     = GroupServer.declare(Spec{Name: "module", Arity: -2, Since: "4.0.0",
		Summary: "Inspect modules"})
	ModuleList = Module.declare(Spec{Name: "list", Arity: 2, Flags: Admin | NoScript, Tips: RandomOrder, Since: "4.0.0",
		Summary: "List the loaded modules"})
	ModuleHelp = Module.declareHelp("5.0.0", 0)
	Monitor    = GroupServer.declare(Spec{Name: "monitor", Arity: 1, Flags: Admin | NoScript | Loading | Stale | Barrier, Since: "1.0.0",
		Summary: "Watch every request as it runs"})
	ReplConf = GroupServer.declare(Spec{Name: "replconf", Arity: -1, Flags: Admin | NoScript | Loading | Stale | AllowBusy, Since: "3.0.0",
		Summary: "Prepare for SYNC, as redis-cli --rdb does"})
	Role = GroupServer.declare(Spec{Name: "role", Arity: 1, Flags: NoScript | Loading | Stale | Fast, Categories: CatAdmin | CatDangerous, Since: "2.8.12",
		Summary: "Show the server's part in replication"})
	Save = GroupServer.declare(Spec{Name: "save", Arity: 1, Flags: Admin | NoScript | NoAsyncLoading | NoMulti | Barrier, Since: "1.0.0",
		Summary: "Write a snapshot and wait for it"})
	Shutdown = GroupServer.declare(Spec{Name: "shutdown", Arity: -1, Flags: Admin | NoScript | Loading | Stale | NoMulti | AllowBusy | Barrier, Since: "1.0.0",
		Syntax: "[NOSAVE|SAVE] [NOW] [FORCE] [ABORT]", Summary: "Stop the server"})
	Slowlog = GroupServer.declare(Spec{Name: "slowlog", Arity: -2, Since: "2.2.12",
		Summary: "Inspect slow commands"})
	SlowlogGet = Slowlog.declare(Spec{Name: "get", Arity: -2, Flags: Admin | Loading | Stale, Tips: AllNodes | RandomOutput, Since: "2.2.12",
		Syntax: "[count]", Summary: "List the latest slow commands"})
	SlowlogLen = Slowlog.declare(Spec{Name: "len", Arity: 2, Flags: Admin | Loading | Stale, Tips: AllNodes | SumReplies | RandomOutput, Since: "2.2.12",
		Summary: "Count the slow commands kept"})
	SlowlogReset = Slowlog.declare(Spec{Name: "reset", Arity: 2, Flags: Admin | Loading | Stale, Tips: AllNodes | AllSucceeded, Since: "2.2.12",
		Summary: "Forget the slow commands"})
	SlowlogHelp = Slowlog.declareHelp("6.2.0", 0)
	SwapDB      = GroupServer.declare(Spec{Name: "swapdb", Arity: 3, Flags: Write | Fast, Categories: CatKeyspace | CatDangerous, Since: "4.0.0",
		Syntax: "index1 index2", Summary: "Exchange the contents of two databases"})
	Sync = GroupServer.declare(Spec{Name: "sync", Arity: 1, Flags: Admin | NoScript | NoAsyncLoading | NoMulti | Barrier, Since: "1.0.0",
		Summary: "Download a snapshot"})
	Time = GroupServer.declare(Spec{Name: "time", Arity: 1, Flags: Loading | Stale | Fast, Tips: RandomOutput, Since: "2.6.0",
		Summary: "Read the server's clock"})
)
