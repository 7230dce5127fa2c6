package command

import "github.com/tiercel-cache/tiercel/internal/resp"

// Group is the chapter of the documentation that a command belongs to.
type Group string

// The groups, as COMMAND DOCS spells them.
const (
	GroupBitmap       Group = "bitmap"
	GroupBloom        Group = "bf"
	GroupCache        Group = "cache"
	GroupCluster      Group = "cluster"
	GroupConnection   Group = "connection"
	GroupGeneric      Group = "generic"
	GroupGeo          Group = "geo"
	GroupHash         Group = "hash"
	GroupHyperLogLog  Group = "hyperloglog"
	GroupList         Group = "list"
	GroupPubSub       Group = "pubsub"
	GroupScripting    Group = "scripting"
	GroupServer       Group = "server"
	GroupSet          Group = "set"
	GroupSortedSet    Group = "sorted-set"
	GroupStream       Group = "stream"
	GroupString       Group = "string"
	GroupTransactions Group = "transactions"
)

// Categories is a set of ACL categories.
type Categories uint32

// The categories, in the order in which Redis lists them.
const (
	CatKeyspace Categories = 1 << iota
	CatRead
	CatWrite
	CatSet
	CatSortedSet
	CatList
	CatHash
	CatString
	CatBitmap
	CatHyperLogLog
	CatGeo
	CatStream
	CatPubSub
	CatAdmin
	CatFast
	CatSlow
	CatBlocking
	CatDangerous
	CatConnection
	CatTransaction
	CatScripting
	CatBloom

	AllCategories Categories = 1<<iota - 1
)

var categoryNames = []string{
	"keyspace", "read", "write", "set", "sortedset", "list", "hash", "string", "bitmap", "hyperloglog", "geo",
	"stream", "pubsub", "admin", "fast", "slow", "blocking", "dangerous", "connection", "transaction",
	"scripting", "bloom",
}

// Names lists the categories without their @.
func (c Categories) Names() []string { return namesOf(uint32(c), categoryNames) }

// LookupCategory finds a category by its name without the @, in any case. It returns 0 if there is none.
func LookupCategory(name []byte) Categories {
	for i, known := range categoryNames {
		if resp.Is(name, known) {
			return 1 << i
		}
	}
	return 0
}

var groupCategories = map[Group]Categories{
	GroupBitmap: CatBitmap, GroupBloom: CatBloom, GroupCluster: CatConnection, GroupConnection: CatConnection,
	GroupGeneric: CatKeyspace, GroupGeo: CatGeo, GroupHash: CatHash, GroupHyperLogLog: CatHyperLogLog,
	GroupList: CatList, GroupPubSub: CatPubSub, GroupScripting: CatScripting, GroupSet: CatSet,
	GroupSortedSet: CatSortedSet, GroupStream: CatStream, GroupString: CatString, GroupTransactions: CatTransaction,
}

var flagCategories = map[Flags]Categories{
	Write: CatWrite, ReadOnly: CatRead, Admin: CatAdmin | CatDangerous,
	PubSub: CatPubSub, Fast: CatFast, Blocking: CatBlocking,
}

func categoriesOf(s *Spec) Categories {
	categories := s.Categories
	if categories == 0 {
		categories = groupCategories[s.Group]
	}
	for flag, implied := range flagCategories {
		if s.Is(flag) {
			categories |= implied
		}
	}
	if categories&CatScripting != 0 {
		categories &^= CatRead // the right to read is no right to run scripts
	}
	if !s.Is(Fast) {
		categories |= CatSlow
	}
	return categories
}
