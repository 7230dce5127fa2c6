package statement

import (
	"slices"
	"strings"

	"github.com/pingcap/tidb/pkg/parser/ast"

	"github.com/tiercel-cache/tiercel/sync/source"
)

// builtins are functions that every supported server has, so that the name cannot be a stored function's.
// The parser's own list would not do, since it has TiDB's too.
var builtins = strings.Fields(`abs avg bin bit_and bit_or bit_xor ceil ceiling char_length coalesce concat concat_ws connection_id
	conv convert convert_tz count crc32 curdate current_date current_time current_timestamp curtime date date_add date_format date_sub
	datediff day floor from_unixtime greatest group_concat hex hour if ifnull isnull last_insert_id least left length lower lpad max md5
	min minute mod month now nullif rand repeat replace right round rpad second sha1 sha2 substr substring sum sysdate timestampadd
	timestampdiff trim unhex unix_timestamp upper utc_date utc_time utc_timestamp uuid year`)

// Tables returns the names of the tables and views that DML may write, and of all that it uses.
// It reports false if it cannot tell, or if the statement may call a stored function.
func (e *Event) Tables() (written, used []source.TableName, ok bool) {
	var target *ast.TableRefsClause
	statement := e.parse()
	switch s := statement.(type) {
	case *ast.InsertStmt:
		target = s.Table
	case *ast.UpdateStmt:
		target = s.TableRefs
	case *ast.DeleteStmt:
		target = s.TableRefs
	default:
		return nil, nil, false
	}
	targets, all := tableFinder{event: e}, tableFinder{event: e}
	target.Accept(&targets)
	statement.Accept(&all)
	return targets.names, all.names, !all.callsUnknown
}

type tableFinder struct {
	event        *Event
	names        []source.TableName
	callsUnknown bool
}

func (f *tableFinder) Enter(node ast.Node) (ast.Node, bool) {
	switch n := node.(type) {
	case *ast.DeleteTableList: // these are aliases of the tables that follow
		return node, true
	case *ast.TableName:
		if name := f.event.qualify(n); !slices.Contains(f.names, name) {
			f.names = append(f.names, name)
		}
	case *ast.FuncCallExpr:
		f.noteCall(n.FnName.O)
		f.callsUnknown = f.callsUnknown || n.Schema.O != ""
	case *ast.AggregateFuncExpr:
		f.noteCall(n.F)
	case *ast.WindowFuncExpr:
		f.noteCall(n.Name)
	}
	return node, false
}

func (f *tableFinder) Leave(node ast.Node) (ast.Node, bool) { return node, true }

func (f *tableFinder) noteCall(name string) {
	f.callsUnknown = f.callsUnknown || !slices.Contains(builtins, strings.ToLower(name))
}
