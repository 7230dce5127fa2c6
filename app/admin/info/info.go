package info

import (
	"cmp"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/resp"
	"github.com/tiercel-cache/tiercel/internal/store"
	"github.com/tiercel-cache/tiercel/proxy"
	"github.com/tiercel-cache/tiercel/proxy/observe"
)

// A report builds one INFO reply.
type report struct {
	*Control
	text  strings.Builder
	stats *observe.Stats
	store store.Stats
}

type section struct {
	title     string
	byDefault bool
	write     func(*report)
}

var sections = []section{
	{"Server", true, (*report).server},
	{"Clients", true, (*report).clients},
	{"Memory", true, (*report).memory},
	{"Persistence", true, (*report).persistence},
	{"Stats", true, (*report).totals},
	{"Replication", true, (*report).replication},
	{"CPU", true, (*report).cpu},
	{"Modules", true, func(*report) {}},
	{"Commandstats", false, (*report).commands},
	{"Errorstats", true, (*report).errors},
	{"Latencystats", false, (*report).latencies},
	{"Cluster", true, func(r *report) { r.int("cluster_enabled", 0) }},
	{"Upstream", true, (*report).upstream},
	{"Cache", true, (*report).cache},
	{"Keyspace", true, (*report).keyspace},
}

func (c *Control) info(conn *proxy.Conn, args [][]byte) error {
	asked := func(name string) bool {
		return slices.ContainsFunc(args[1:], func(arg []byte) bool { return resp.Is(arg, name) })
	}
	all, usual := asked("all") || asked("everything"), len(args) == 1 || asked("default")
	r := &report{Control: c, stats: c.Server.Stats(), store: conn.Store().Stats()}
	for _, s := range sections {
		if all || usual && s.byDefault || asked(strings.ToLower(s.title)) {
			if r.text.Len() > 0 {
				r.text.WriteString("\r\n")
			}
			r.text.WriteString("# " + s.title + "\r\n")
			s.write(r)
		}
	}
	conn.Out.Verbatim(r.text.String())
	return nil
}

// These would break the form of a line, which clients also split at commas and equals signs.
var (
	unsafeInNames  = strings.NewReplacer("#", "_", ":", "_", "\r", "_", "\n", "_")
	unsafeInValues = strings.NewReplacer("\r", " ", "\n", " ")
	unsafeInLists  = strings.NewReplacer(",", "_", "=", "_", "\r", "_", "\n", "_")
)

func (r *report) field(name, value string) {
	r.text.WriteString(name + ":" + unsafeInValues.Replace(value) + "\r\n")
}

func (r *report) problem(name, text string) {
	if text != "" {
		r.field(name, text)
	}
}

func (r *report) figures(figures []figure) {
	for _, f := range figures {
		r.int(f.name, f.value)
	}
}

// line is a field that lists figures after what they are about.
func (r *report) line(name, subject string, figures []figure) {
	for _, f := range figures {
		subject += fmt.Sprintf(",%s=%d", f.name, f.value)
	}
	r.field(name, subject)
}

func (r *report) int(name string, value int64) { r.field(name, strconv.FormatInt(value, 10)) }

func (r *report) size(name string, bytes int64) {
	r.int(name, bytes)
	if bytes < 1024 {
		r.field(name+"_human", fmt.Sprintf("%dB", bytes))
		return
	}
	scaled, units := float64(bytes)/1024, "KMGTP"
	for ; scaled >= 1024 && len(units) > 1; units = units[1:] {
		scaled /= 1024
	}
	r.field(name+"_human", fmt.Sprintf("%.2f%c", scaled, units[0]))
}

func (r *report) server() {
	uptime, version := time.Since(r.started), command.RedisVersion
	if r.Upstream != nil {
		version = cmp.Or(r.Upstream.Status().Version, version)
	}
	r.field("redis_version", version)
	r.field("tiercel_version", Version())
	r.field("redis_mode", "standalone")
	r.field("os", runtime.GOOS+" "+runtime.GOARCH)
	r.int("arch_bits", strconv.IntSize)
	r.int("process_id", int64(os.Getpid()))
	r.field("run_id", r.runID)
	r.int("tcp_port", int64(r.Port))
	r.int("server_time_usec", time.Now().UnixMicro())
	r.int("uptime_in_seconds", int64(uptime/time.Second))
	r.int("uptime_in_days", int64(uptime/(24*time.Hour)))
	r.field("go_version", runtime.Version())
	if path, err := os.Executable(); err == nil {
		r.field("executable", path)
	}
}

func (r *report) replication() {
	r.field("role", "master")
	if r.Upstream != nil {
		for _, line := range r.store.Replication {
			name, value, _ := strings.Cut(line, ":")
			r.field(unsafeInNames.Replace(name), value)
		}
		return
	}
	r.int("connected_slaves", 0)
	r.field("master_failover_state", "no-failover")
	r.field("master_replid", r.runID)
	r.int("master_repl_offset", 0)
	r.int("repl_backlog_active", 0)
}

func (r *report) cpu() {
	var usage syscall.Rusage
	if syscall.Getrusage(syscall.RUSAGE_SELF, &usage) == nil {
		r.field("used_cpu_sys", fmt.Sprintf("%d.%06d", usage.Stime.Sec, usage.Stime.Usec))
		r.field("used_cpu_user", fmt.Sprintf("%d.%06d", usage.Utime.Sec, usage.Utime.Usec))
	}
}

func (r *report) keyspace() {
	for _, db := range r.store.Databases {
		r.field(fmt.Sprintf("db%d", db.Number), fmt.Sprintf("keys=%d,expires=%d,avg_ttl=%d,subexpiry=%d",
			db.Keys, db.Expiring, db.AverageTTL.Milliseconds(), db.ExpiringHashes))
	}
}
