package command

// Commands that cluster clients probe a server with.
var (
	Cluster = GroupCluster.declare(Spec{Name: "cluster", Arity: -2, Categories: CatSlow, Since: "3.0.0",
		Summary: "Ask about the cluster, of which a standalone server has none"})
	ReadOnlyMode = GroupCluster.declare(Spec{Name: "readonly", Arity: 1, Flags: Loading | Stale | Fast, Since: "3.0.0",
		Summary: "Allow reads from a cluster's replicas"})
	ReadWriteMode = GroupCluster.declare(Spec{Name: "readwrite", Arity: 1, Flags: Loading | Stale | Fast, Since: "3.0.0",
		Summary: "Undo READONLY"})
)
