// The top of the page: a card for each tier, in the order that a read meets them, and the charts.
import { chart } from "./chart.js";
import { byId, el, facts, fill, meter, pill } from "./dom.js";
import { bytes, count, percent, seconds, usage } from "./format.js";

function card({ tint, title, role, state, figure, unit, share, details = [], note }) {
  return el(`div.card.tier.${tint}`,
    el("h2", tint !== "nothing" && el("i.swatch"), title, role && el("small", role), state),
    el("p", el("strong", figure), el("span.quiet", unit)),
    meter(tint, share), facts(...details), note && el("p.quiet", note));
}

const perSecond = (rate) => `${count(rate)}/s`;
const hitRatio = (share) => ({ share, figure: percent(share), unit: Number.isFinite(share) ? "hit ratio" : "no reads" });

function clients({ rates, clients }) {
  const { l1, l2, database, nothing } = rates.reads;
  const reads = l1 + l2 + database + nothing;
  return card({
    tint: "nothing", title: "Clients", figure: count(rates.commands), unit: "commands/s", share: (l1 + l2) / reads,
    details: [["Reads from cache", percent((l1 + l2) / reads)], ["Connections", count(clients)], ["Errors", perSecond(rates.errors)]],
  });
}

function l1({ rates, l1, upstream }) {
  const base = { tint: "l1", title: "L1", role: "replies" };
  if (!l1.limit) return card({ ...base, figure: "Off", note: "l1.max_memory is 0." });
  return card({
    ...base, ...hitRatio(rates.reads.l1 / (rates.reads.l1 + rates.l1Misses)),
    details: [["Hits", perSecond(rates.reads.l1)], ["Memory", usage(l1)]],
    note: upstream ? "Keeps the keys that a policy covers." : "Keeps hot collections. For GET, the engine is quicker.",
  });
}

function l2({ rates, engine, upstream }) {
  const { l2: hits, database, nothing } = rates.reads;
  const base = { tint: "l2", title: "L2", ...hitRatio(hits / (hits + database + nothing)) };
  if (upstream) {
    return card({
      ...base, role: "upstream", state: upstream.down ? pill("bad", "Down") : pill("good", "Connected"),
      details: [["Hits", perSecond(hits)], ["Topology", upstream.topology], ["Nodes", count(upstream.nodes)]],
    });
  }
  return card({
    ...base, role: "embedded engine",
    details: [["Hits", perSecond(hits)], ["Keys", count(engine.keys) + (engine.keys ? ` in ${bytes(engine.used)}` : "")],
      ["Evictions", perSecond(rates.evictions)], ["On disk", engine.disk === null ? "Nothing is kept" : bytes(engine.disk)]],
  });
}

function database({ rates, database, upstream }) {
  const base = { tint: "database", title: "Database" };
  if (!database) return card({ ...base, figure: "None", note: "Set mysql.url to load keys from MySQL and follow its binlog." });
  const { l1, l2, database: loaded, nothing } = rates.reads;
  return card({
    ...base, state: database.fresh ? pill("good", "Fresh") : pill("bad", "Not proved fresh"),
    figure: count(rates.queries), unit: "queries/s", share: loaded / (l1 + l2 + loaded + nothing),
    details: [["Reads that waited", percent(loaded / (l1 + l2 + loaded + nothing))],
      upstream && !upstream.leads ? ["Binlog", "Another sidecar reads it"] : ["Changed rows", perSecond(rates.rows)],
      ["Keys in the queue", count(database.queued)], ["Server", database.server]],
  });
}

export function showTiers(overview) {
  fill(byId("tiers"), [clients, l1, l2, database].map((tier) => tier(overview)));
}

export function showCharts({ history, database }) {
  const source = (name, tint) => ({ name, tint, value: (moment) => moment.reads[tint] });
  chart(byId("reads"), history, {
    series: [source("L1", "l1"), source("L2", "l2"), ...(database ? [source("Database", "database")] : []), source("Not found", "nothing")],
    format: count, stacked: true, whenEmpty: "No reads lately.",
  });
  chart(byId("latency"), history, {
    series: [{ name: "Median", tint: "l2", value: (moment) => moment.p50 }, { name: "99%", tint: "tail", value: (moment) => moment.p99 }],
    format: seconds, whenEmpty: "No commands timed lately.",
  });
  chart(byId("freshness"), history, {
    series: [{ name: "Age", tint: "database", value: (moment) => moment.lag }, { name: "max_lag", tint: "nothing", bound: true, value: () => database?.maxLag }],
    format: seconds, whenEmpty: database ? "Nothing has been proved yet." : "No database is followed.",
  });
}
