package check

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"regexp"
	"slices"
	"strings"

	"github.com/tiercel-cache/tiercel/app"
	"github.com/tiercel-cache/tiercel/app/config"
	"github.com/tiercel-cache/tiercel/policy"
	"github.com/tiercel-cache/tiercel/sync/mysql/loader"
	"github.com/tiercel-cache/tiercel/sync/mysql/schema"
	"github.com/tiercel-cache/tiercel/sync/source"
	"github.com/tiercel-cache/tiercel/upstream"
)

// Check tests settings that have loaded against the servers that they name.
func Check(ctx context.Context, cfg *config.Config) (*Report, error) {
	set, err := policy.Compile(cfg.Policies)
	if err != nil {
		return nil, err
	}
	report := new(Report)
	if err := report.checkStore(ctx, cfg, set.Policies()); err != nil {
		return nil, err
	}
	if cfg.MySQL.URL != "" {
		if d := connect(ctx, &cfg.MySQL, report); d != nil {
			defer d.close()
			policies := d.withShards(ctx, set, int64(cfg.MaxMemory))
			fittings := d.checkPolicies(ctx, policies)
			d.checkTransactions(ctx, set.Policies())
			report.findForeign(ctx, cfg, set, policies, fittings)
		}
	}
	return report, ctx.Err()
}

// checkStore returns an error for a fault in the settings themselves.
func (r *Report) checkStore(ctx context.Context, cfg *config.Config, policies []*policy.Policy) error {
	var remote *upstream.Store
	var user string
	if cfg.Upstream.URL != "" {
		options, err := app.UpstreamOptions(cfg, slog.New(slog.DiscardHandler))
		if err != nil {
			return err
		}
		remote, user = upstream.New(options), cmp.Or(options.Endpoint.Login.User, "default")
		defer remote.Close()
	}
	if err := app.DryRun(cfg, remote); err != nil {
		return err
	}
	r.pass("the settings are valid, with %s", Count(len(cfg.Policies), "policy", "policies"))
	if remote != nil {
		r.checkUpstream(ctx, cfg, policies, remote, user)
	} else if cfg.Engine.Persistence != "none" {
		r.checkDirectory(cfg.Engine.Dir)
	}
	return nil
}

// A fitting is a policy as the database takes it.
type fitting struct {
	plan    *source.Plan
	watches []*source.Watch
	err     error
}

// fit reports on the server, and tries each policy as a start would.
func (d *database) fit(ctx context.Context, policies []*policy.Policy) []fitting {
	planner := loader.New(d.db, d.dsn, queryTimeout, 0)
	fittings := make([]fitting, len(policies))
	var watches []*source.Watch
	for i, p := range policies {
		f := &fittings[i]
		attempt, cancel := context.WithTimeout(ctx, queryTimeout)
		f.plan, f.err = planner.Plan(attempt, p, d.tables)
		cancel()
		if f.err != nil {
			f.plan = nil
			continue
		}
		for _, rule := range f.plan.Rules {
			f.watches = append(f.watches, &source.Watch{Table: rule.Table, Columns: rule.Columns})
		}
		watches = append(watches, f.watches...)
	}
	problems := d.diagnose(ctx, watches)
	for i, f := range fittings {
		if at := slices.IndexFunc(f.watches, func(w *source.Watch) bool { return problems[w] != nil }); at >= 0 {
			fittings[i].err = fmt.Errorf("policy %q: %w", policies[i].Name(), problems[f.watches[at]])
		}
	}
	return fittings
}

// grantAdvice is how the errors of serving name a missing grant.
var grantAdvice = regexp.MustCompile(`(?:, then|:) run GRANT (.+) TO the user in mysql\.url`)

func (d *database) checkPolicies(ctx context.Context, policies []*policy.Policy) []fitting {
	fittings := d.fit(ctx, policies)
	for i, f := range fittings {
		from := len(d.findings)
		if f.err == nil {
			d.checkRules(policies[i], f.plan)
			d.checkHidden(policies[i], f)
			d.checkCost(ctx, policies[i], f)
			d.mergeAlike(from, policies[i])
			continue
		}
		text, how := f.err.Error(), remedy{}
		if advice := grantAdvice.FindStringSubmatch(text); advice != nil {
			text, how = strings.Replace(text, advice[0], "", 1), statements(d.grant(advice[1]))
		}
		d.add(problem, how, "%s", text)
		d.mergeAlike(from, policies[i])
	}
	if fitted := countFitted(policies, fittings); fitted > 0 {
		d.pass("%s the database", Count(fitted, "policy fits", "policies fit"))
	}
	return fittings
}

func (d *database) checkHidden(p *policy.Policy, f fitting) {
	if len(f.plan.Hidden) > 0 {
		d.add(warning, remedy{fix: []string{"name the columns to serve, under columns or in the query"}},
			"policy %q leaves out %s, which may be secret", p.Name(), strings.Join(f.plan.Hidden, ", "))
	}
}

// checkCost warns of what works, but loads the database more than it need.
func (d *database) checkCost(ctx context.Context, p *policy.Policy, f fitting) {
	if !p.Loads() || p.Query != nil || len(p.Pattern.Names()) == 0 {
		return
	}
	table := f.watches[0].Table
	leading, err := d.ask(ctx, "SELECT COLUMN_NAME FROM information_schema.STATISTICS WHERE TABLE_SCHEMA = ? AND TABLE_NAME = ? AND SEQ_IN_INDEX = 1",
		table.Database, table.Table)
	if err != nil {
		d.add(warning, remedy{}, "policy %q: the indexes of %s cannot be read: %v", p.Name(), table, err)
	} else if !slices.ContainsFunc(leading, func(row []string) bool { return p.Pattern.Index(row[0]) >= 0 }) {
		d.add(warning, statements("ALTER TABLE "+schema.QuoteTable(table)+" ADD INDEX ("+schema.QuoteList(p.Pattern.Names())+");"),
			"policy %q: no index starts with a column of the key, so each miss scans %s", p.Name(), table)
	}
}
