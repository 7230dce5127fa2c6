package check

import (
	"context"
	"errors"
	"slices"

	"github.com/tiercel-cache/tiercel/policy"
	"github.com/tiercel-cache/tiercel/sync/mysql/schema"
	"github.com/tiercel-cache/tiercel/sync/source"
)

// checkTransactions says whether the fill window of cache-aside policies can wait for open transactions.
func (d *database) checkTransactions(ctx context.Context, policies []*policy.Policy) {
	if !slices.ContainsFunc(policies, func(p *policy.Policy) bool { return p.Follows() && !p.Loads() }) {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	switch _, err := schema.OldestTransaction(ctx, d.db); {
	case errors.Is(err, source.ErrTransactionsHidden):
		d.add(warning, statements(d.grant("PROCESS ON *.*")),
			"%s cannot see open transactions: a cache-aside key that is filled from one older than fill_window may keep an old row until its ttl", d.account)
	case err != nil && !errors.Is(err, source.ErrTransactionsOutdated):
		d.add(warning, remedy{}, "open transactions cannot be listed, so cache-aside values live only max_lag: %v", err)
	default:
		d.pass("open transactions can be seen, so fill_window waits for them")
	}
}
