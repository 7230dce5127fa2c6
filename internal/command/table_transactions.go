package command

// Commands of transactions.
var (
	Discard = GroupTransactions.declare(Spec{Name: "discard", Arity: 1, Flags: NoScript | Loading | Stale | Fast | AllowBusy, Since: "2.0.0",
		Summary: "Drop the queued commands"})
	Exec = GroupTransactions.declare(Spec{Name: "exec", Arity: 1, Flags: NoScript | Loading | Stale | SkipSlowlog, Since: "1.2.0",
		Summary: "Run the queued commands as one step"})
	Multi = GroupTransactions.declare(Spec{Name: "multi", Arity: 1, Flags: NoScript | Loading | Stale | Fast | AllowBusy, Since: "1.2.0",
		Summary: "Start queueing commands"})
	Unwatch = GroupTransactions.declare(Spec{Name: "unwatch", Arity: 1, Flags: NoScript | Loading | Stale | Fast | AllowBusy, Since: "2.2.0",
		Summary: "Stop watching all keys"})
	Watch = GroupTransactions.declare(Spec{Name: "watch", Arity: -2, Keys: keys{from(1, RO)}, Flags: NoScript | Loading | Stale | Fast | AllowBusy, Since: "2.2.0",
		Syntax: "key...", Summary: "Make EXEC fail if these keys change"})
)
