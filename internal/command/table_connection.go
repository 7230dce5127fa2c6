package command

// Commands about connections.
var (
	Auth = GroupConnection.declare(Spec{Name: "auth", Arity: -2, Flags: NoScript | Loading | Stale | Fast | NoAuth | AllowBusy | Barrier, Since: "1.0.0",
		Syntax: "[username] password", Summary: "Log in"})
	Client = GroupConnection.declare(Spec{Name: "client", Arity: -2, Flags: Barrier, Categories: CatSlow, Since: "2.4.0",
		Summary: "Inspect and manage connections"})
	ClientCaching = Client.declare(Spec{Name: "caching", Arity: 3, Flags: NoScript | Loading | Stale, Since: "6.0.0",
		Syntax: "(YES|NO)", Summary: "Say whether the next command's keys are tracked"})
	ClientGetName = Client.declare(Spec{Name: "getname", Arity: 2, Flags: NoScript | Loading | Stale, Since: "2.6.9",
		Summary: "Read this connection's name"})
	ClientGetRedir = Client.declare(Spec{Name: "getredir", Arity: 2, Flags: NoScript | Loading | Stale, Since: "6.0.0",
		Summary: "Read which connection gets this one's invalidations"})
	ClientID = Client.declare(Spec{Name: "id", Arity: 2, Flags: NoScript | Loading | Stale, Since: "5.0.0",
		Summary: "Read this connection's number"})
	ClientInfo = Client.declare(Spec{Name: "info", Arity: 2, Flags: NoScript | Loading | Stale, Tips: RandomOutput, Since: "6.2.0",
		Summary: "Describe this connection"})
	ClientKill = Client.declare(Spec{Name: "kill", Arity: -3, Flags: Admin | NoScript | Loading | Stale, Since: "2.4.0",
		Syntax: "(ip:port|(ID client-id|TYPE (NORMAL|MASTER|REPLICA|PUBSUB)|USER username|ADDR ip:port|LADDR ip:port|SKIPME (YES|NO)|MAXAGE seconds)...)", Summary: "Close the connections that match"})
	ClientList = Client.declare(Spec{Name: "list", Arity: -2, Flags: Admin | NoScript | Loading | Stale, Tips: RandomOutput, Since: "2.4.0",
		Syntax: "[TYPE (NORMAL|MASTER|REPLICA|PUBSUB)] [ID client-id...]", Summary: "Describe the open connections"})
	ClientNoEvict = Client.declare(Spec{Name: "no-evict", Arity: 3, Flags: Admin | NoScript | Loading | Stale, Since: "7.0.0",
		Syntax: "(ON|OFF)", Summary: "Spare this connection when memory is short"})
	ClientNoTouch = Client.declare(Spec{Name: "no-touch", Arity: 3, Flags: NoScript | Loading | Stale, Since: "7.2.0",
		Syntax: "(ON|OFF)", Summary: "Keep this connection's reads from marking keys as used"})
	ClientPause = Client.declare(Spec{Name: "pause", Arity: -3, Flags: Admin | NoScript | Loading | Stale, Since: "3.0.0",
		Syntax: "timeout [WRITE|ALL]", Summary: "Hold commands back for some milliseconds"})
	ClientReply = Client.declare(Spec{Name: "reply", Arity: 3, Flags: NoScript | Loading | Stale, Since: "3.2.0",
		Syntax: "(ON|OFF|SKIP)", Summary: "Turn this connection's replies on or off"})
	ClientSetInfo = Client.declare(Spec{Name: "setinfo", Arity: 4, Flags: NoScript | Loading | Stale, Tips: AllNodes | AllSucceeded, Since: "7.2.0",
		Syntax: "(LIB-NAME libname|LIB-VER libver)", Summary: "Record the client library's name or version"})
	ClientSetName = Client.declare(Spec{Name: "setname", Arity: 3, Flags: NoScript | Loading | Stale, Tips: AllNodes | AllSucceeded, Since: "2.6.9",
		Syntax: "connection-name", Summary: "Name this connection"})
	ClientTracking = Client.declare(Spec{Name: "tracking", Arity: -3, Flags: NoScript | Loading | Stale, Since: "6.0.0",
		Syntax: "(ON|OFF) [REDIRECT client-id] [PREFIX prefix]... [BCAST] [OPTIN] [OPTOUT] [NOLOOP]", Summary: "Ask to be told when keys that were read change"})
	ClientTrackingInfo = Client.declare(Spec{Name: "trackinginfo", Arity: 2, Flags: NoScript | Loading | Stale, Since: "6.2.0",
		Summary: "Show this connection's tracking settings"})
	ClientUnblock = Client.declare(Spec{Name: "unblock", Arity: -3, Flags: Admin | NoScript | Loading | Stale, Since: "5.0.0",
		Syntax: "client-id [TIMEOUT|ERROR]", Summary: "End another connection's wait"})
	ClientUnpause = Client.declare(Spec{Name: "unpause", Arity: 2, Flags: Admin | NoScript | Loading | Stale, Since: "6.2.0",
		Summary: "Let held commands run"})
	ClientHelp = Client.declareHelp("5.0.0", 0)
	Echo       = GroupConnection.declare(Spec{Name: "echo", Arity: 2, Flags: Loading | Stale | Fast, Since: "1.0.0",
		Syntax: "message", Summary: "Send the argument back"})
	Hello = GroupConnection.declare(Spec{Name: "hello", Arity: -1, Flags: NoScript | Loading | Stale | Fast | NoAuth | AllowBusy | Barrier, Since: "6.0.0",
		Syntax: "[protover [AUTH username password] [SETNAME clientname]]", Summary: "Choose the protocol, log in and describe the server"})
	Ping = GroupConnection.declare(Spec{Name: "ping", Arity: -1, Flags: Fast | WhileSubscribed, Tips: AllShards | AllSucceeded, Since: "1.0.0",
		Syntax: "[message]", Summary: "Check that the server answers"})
	Quit = GroupConnection.declare(Spec{Name: "quit", Arity: -1, Flags: NoScript | Loading | Stale | Fast | NoAuth | AllowBusy | Barrier | WhileSubscribed, Since: "1.0.0",
		Summary: "Close this connection"})
	Reset = GroupConnection.declare(Spec{Name: "reset", Arity: 1, Flags: NoScript | Loading | Stale | Fast | NoAuth | AllowBusy | Barrier | WhileSubscribed, Since: "6.2.0",
		Summary: "Return this connection to its initial state"})
	Select = GroupConnection.declare(Spec{Name: "select", Arity: 2, Flags: Loading | Stale | Fast | Barrier, Since: "1.0.0",
		Syntax: "index", Summary: "Switch to another database"})
)
