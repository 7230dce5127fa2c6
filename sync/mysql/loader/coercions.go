package loader

import (
	"context"
	"database/sql/driver"
	"fmt"
	"slices"
	"time"

	"github.com/tiercel-cache/tiercel/internal/sqltext"
	"github.com/tiercel-cache/tiercel/internal/syncx"
	"github.com/tiercel-cache/tiercel/sync/mysql/coercion"
	"github.com/tiercel-cache/tiercel/sync/mysql/schema"
)

// findCoercions keeps the server from reading a number or a time out of the start of other text. A placeholder without
// a type that is always converted matches only what survives that. For one that is also used as text, see isCutShort.
func (p *plan) findCoercions(ctx context.Context) (err error) {
	query := p.policy.Query
	if query == nil || !p.policy.Loads() {
		return nil
	}
	uses := query.Uses()
	for i, name := range query.Params {
		if !p.mayBeCoerced(name) {
			uses[i] = sqltext.Use{}
		}
	}
	server := coercion.Server{DSN: p.loader.dsn, MariaDB: p.settings.mariaDB, SQLMode: p.settings.sqlMode, Timeout: p.loader.timeout}
	p.coercions, err = server.Targets(ctx, uses)
	if schema.IsConnectionLimit(err) && p.loader.closeOneIdle(ctx) {
		p.coercions, err = server.Targets(ctx, uses)
	}
	if err != nil {
		return err
	}
	common := map[int]coercion.Target{}
	for i, target := range p.coercions {
		if target.Kind != coercion.None {
			p.Signature += fmt.Sprint(i, target, ";")
		}
		at := p.policy.Pattern.Index(query.Params[i])
		if earlier, ok := common[at]; ok {
			target = coercion.Either(earlier, target)
		}
		common[at] = target
	}
	for at, target := range common {
		if p.keys[at] == nil && target.Kind != coercion.None {
			p.Spellings[at] = target
		}
	}
	return nil
}

// closeOneIdle makes room at the server, where the pool's idle connections may be all that the user is allowed.
func (l *Loader) closeOneIdle(ctx context.Context) (closed bool) {
	if l.db.Stats().Idle == 0 {
		return false
	}
	conn, err := l.db.Conn(ctx)
	if err != nil {
		return false
	}
	_ = conn.Raw(func(any) error { return driver.ErrBadConn }) // which closes it
	const untilNoticed = 20 * time.Millisecond
	return syncx.Sleep(ctx, untilNoticed)
}

// mayBeCoerced reports whether a placeholder takes text, other than that of the one column that it is compared with.
func (p *plan) mayBeCoerced(name string) bool {
	pattern := &p.policy.Pattern
	column := p.keys[pattern.Index(name)]
	if column == nil {
		return true
	}
	mentions := slices.DeleteFunc(slices.Clone(p.policy.Query.Params), func(other string) bool { return pattern.Index(other) != pattern.Index(name) })
	return slices.Contains([]schema.Kind{schema.Text, schema.Binary, schema.Enum, schema.Set, schema.UUID, schema.Inet}, column.Kind) &&
		(len(mentions) > 1 || len(p.policy.Sources) > 0)
}

// isCutShort reports whether the server would convert only a part of one of a key's arguments. NULL then stands for it,
// so that `id = <x> OR code = <x>` finds the code 1a, and not the id 1.
func (p *plan) isCutShort(argument int, text []byte) bool {
	param := argument - (len(p.read.params) - len(p.coercions)) // the query's own come last
	return param >= 0 && !p.coercions[param].Accepts(text)
}
