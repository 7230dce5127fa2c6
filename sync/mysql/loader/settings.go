package loader

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/tiercel-cache/tiercel/policy"
	"github.com/tiercel-cache/tiercel/sync/mysql/schema"
)

// keptModes are the parts of the server's sql_mode that its users' SQL is written for: how it is
// read, and what it may do. The others change stored values on their way out.
var keptModes = strings.Fields(`ANSI_QUOTES PIPES_AS_CONCAT NO_BACKSLASH_ESCAPES IGNORE_SPACE HIGH_NOT_PRECEDENCE REAL_AS_FLOAT
	ONLY_FULL_GROUP_BY NO_UNSIGNED_SUBTRACTION NO_ZERO_DATE NO_ZERO_IN_DATE ALLOW_INVALID_DATES`)

// settings is what a plan takes from the server's settings.
type settings struct {
	digest   uint64
	zoneName string
	// zoneIdentity differs between zones of the same name, as SYSTEM does between hosts.
	zoneIdentity string
	// zoneKnown says that the server has the zone, which for a name takes its zone tables.
	zoneKnown bool
	sqlMode   string
	maxPacket int
	mariaDB   bool
	hasRownum bool
	zone      *schema.Zone
}

// settingsQuery converts a winter and a summer time, which tell the SYSTEM of one host from another's.
const settingsQuery = `SELECT zone, CONCAT(CONVERT_TZ('2030-01-15', '+00:00', zone), CONVERT_TZ('2030-07-15', '+00:00', zone)),
	@@hostname, @@global.sql_mode, @@version, 0 /*M!100600 + 1 */, @@max_allowed_packet, @@global.init_connect
	FROM (SELECT COALESCE(NULLIF(?, ''), @@global.time_zone) zone) chosen`

func (l *Loader) readSettings(ctx context.Context) (settings, error) {
	s, global, err := l.querySettings(ctx, l.dsn.TimeZone)
	session := global.Session
	if err == nil && global.initConnect != "" {
		session, err = l.initialSession(ctx, global)
	}
	if zone := cmp.Or(l.dsn.TimeZone, session.TimeZone); err == nil && zone != s.zoneName {
		s, _, err = l.querySettings(ctx, zone)
	}
	modes := slices.DeleteFunc(strings.Split(session.SQLMode, ","), func(mode string) bool { return !slices.Contains(keptModes, mode) })
	s.sqlMode = strings.Join(modes, ",")
	s.digest = xxhash.Sum64String(s.zoneIdentity + " " + s.sqlMode)
	return s, err
}

// querySettings reads all but the mode, for a zone or else the global one.
func (l *Loader) querySettings(ctx context.Context, zone string) (s settings, global globals, err error) {
	err = l.each(ctx, func(row [][]byte) error {
		s = settings{
			zoneName: cmp.Or(zone, string(row[0])), zoneKnown: row[1] != nil,
			mariaDB: strings.Contains(string(row[4]), "MariaDB"), hasRownum: string(row[5]) == "1",
		}
		s.zoneIdentity = fmt.Sprintf("%s %s %s", s.zoneName, row[1], row[2])
		global = globals{schema.Session{TimeZone: s.zoneName, SQLMode: string(row[3])}, string(row[7])}
		s.maxPacket, err = strconv.Atoi(string(row[6]))
		return err
	}, settingsQuery, zone)
	return s, global, err
}

// Settings returns what Plan.Settings would for a plan that is made now.
func (l *Loader) Settings(ctx context.Context) (uint64, error) {
	s, err := l.readSettings(ctx)
	return s.digest, err
}

func (p *plan) readSettings(ctx context.Context) error {
	l := p.loader
	s, err := l.readSettings(ctx)
	if err != nil {
		return err
	}
	if last := l.lastSettings.Load(); last != nil && last.digest == s.digest {
		s.zone = last.zone
	} else {
		s.zone, err = l.findZone(ctx, s)
	}
	if err != nil {
		return fmt.Errorf("reading the time zone %s: %w", s.zoneName, err)
	}
	l.lastSettings.Store(&s)
	p.settings, p.Settings, p.Signature = s, s.digest, fmt.Sprint(s.digest, ";")
	return nil
}

// findZone prefers the server's rules, since its queries go by them.
func (l *Loader) findZone(ctx context.Context, s settings) (*schema.Zone, error) {
	builtIn, err := schema.ParseZone(s.zoneName)
	if !s.zoneKnown || err == nil && builtIn.Name() != "" {
		return builtIn, err
	}
	session := schema.Session{TimeZone: s.zoneName, SQLMode: s.sqlMode}
	return schema.LearnZone(s.zoneName, func(query string, visit func(row [][]byte) error) error {
		return l.eachIn(ctx, session, visit, query)
	})
}

// usualZone is the zone in which the plan's queries run.
func (p *plan) usualZone() *schema.Zone {
	if zone := p.settings.zone; zone.Name() != "" {
		return zone
	}
	return p.presentOffset()
}

// presentOffset stands in for the zone where the server lacks it, or a wall time would be ambiguous.
// A query gives the same in it, unless it computes with a TIMESTAMP; see plan.converts.
func (p *plan) presentOffset() *schema.Zone {
	return schema.FixedZone(p.settings.zone.OffsetAt(time.Now().Unix()))
}

// session has MariaDB prepare a user's SQL each time. It rewrites a statement and keeps some results as it
// runs it, so a second execution can fail, or answer for the arguments of the first.
func (p *plan) session(zone *schema.Zone) schema.Session {
	hasOwnSQL := p.policy.Query != nil || slices.ContainsFunc(p.policy.Sources, func(s policy.Source) bool { return s.Lookup != nil })
	return schema.Session{TimeZone: zone.Name(), SQLMode: p.settings.sqlMode, PrepareEachTime: p.settings.mariaDB && hasOwnSQL}
}
