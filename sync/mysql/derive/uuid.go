package derive

import (
	"github.com/pingcap/tidb/pkg/parser/ast"
	driver "github.com/pingcap/tidb/pkg/parser/test_driver"

	"github.com/tiercel-cache/tiercel/sync/mysql/schema"
)

// uuidCall returns the marker in UUID_TO_BIN(?) or UUID_TO_BIN(?, 1), or nil for any other expression.
func uuidCall(node ast.Node) (*driver.ParamMarkerExpr, schema.UUIDOrder) {
	call, ok := node.(*ast.FuncCallExpr)
	if !ok || call.Schema.O != "" || call.FnName.L != "uuid_to_bin" || len(call.Args) == 0 {
		return nil, schema.NoUUID
	}
	marker, _ := call.Args[0].(*driver.ParamMarkerExpr)
	if len(call.Args) == 1 {
		return marker, schema.AsWritten
	}
	switch flag, _ := call.Args[1].(*driver.ValueExpr); {
	case flag != nil && flag.GetValue() == int64(0):
		return marker, schema.AsWritten
	case flag != nil && flag.GetValue() == int64(1):
		return marker, schema.Swapped
	}
	return nil, schema.NoUUID
}

// findUUIDs notes the placeholders without a type that are only ever passed to UUID_TO_BIN, in one way. Such a call
// can stand for the placeholder.
func (b *builder) findUUIDs(statement ast.Node, given []*schema.Column) {
	orders := uuidOrders{}
	statement.Accept(orders)
	b.uuids = map[int]schema.UUIDOrder{}
	for offset, i := range b.placeholderAt {
		order := orders[offset]
		if earlier, seen := b.uuids[i]; seen && earlier != order || given[i] != nil {
			order = schema.NoUUID
		}
		b.uuids[i] = order
	}
}

// uuidOrders is keyed by the offsets of markers.
type uuidOrders map[int]schema.UUIDOrder

func (o uuidOrders) Enter(node ast.Node) (ast.Node, bool) {
	if marker, order := uuidCall(node); marker != nil {
		o[marker.Offset] = order
	}
	return node, false
}

func (uuidOrders) Leave(node ast.Node) (ast.Node, bool) { return node, true }
