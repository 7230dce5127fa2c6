package derive

import (
	"slices"
	"strings"

	"github.com/pingcap/tidb/pkg/parser/ast"
)

// scalarFunctions are common built-in functions that are no aggregates. Taking another for one only drops more keys.
var scalarFunctions = strings.Fields(`abs adddate bin_to_uuid ceil ceiling char_func char_length coalesce concat concat_ws convert convert_tz
	crc32 curdate current_date current_timestamp date date_add date_format date_sub datediff dateliteral day dayofmonth dayofweek elt exp extract
	field find_in_set floor format from_unixtime greatest hex hour if ifnull instr isnull json_array json_contains json_extract json_length
	json_object json_unquote json_value lcase least left length ln locate log lower lpad ltrim md5 minute mod month now nullif pow power
	regexp_like regexp_replace regexp_substr repeat replace reverse right round rpad rtrim sha1 sha2 sign sqrt subdate substr substring
	substring_index time timestamp timestampadd timestampdiff timestampliteral to_base64 to_days trim truncate ucase unhex unix_timestamp upper
	utc_timestamp uuid_to_bin week year`)

// mayAggregate allows for MariaDB's stored functions and for loadable ones, which can be aggregates.
func mayAggregate(call *ast.FuncCallExpr) bool {
	return call.Schema.O != "" || !slices.Contains(scalarFunctions, call.FnName.L)
}

// mayLackRows reports whether a SELECT may give a row in which the columns of its tables are NULL, since it totals others or none.
func mayLackRows(n *ast.SelectStmt) bool {
	if n.GroupBy != nil {
		return n.GroupBy.Rollup
	}
	var found aggregateFinder
	n.Fields.Accept(&found)
	if n.Having != nil {
		n.Having.Accept(&found)
	}
	if n.OrderBy != nil {
		n.OrderBy.Accept(&found)
	}
	return bool(found)
}

type aggregateFinder bool

func (f *aggregateFinder) Enter(node ast.Node) (ast.Node, bool) {
	call, isCall := node.(*ast.FuncCallExpr)
	if _, ok := node.(*ast.AggregateFuncExpr); ok || isCall && mayAggregate(call) {
		*f = true
	}
	return node, bool(*f)
}

func (*aggregateFinder) Leave(node ast.Node) (ast.Node, bool) { return node, true }
