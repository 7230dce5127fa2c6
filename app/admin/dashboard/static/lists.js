// The tables, and the explanation of one key.
import { byId, el, facts, fill, meter, pill, table } from "./dom.js";
import { age, bytes, count, percent, seconds } from "./format.js";

const inDatabase = (db) => db > 0 && el("small", `db ${db}`);

function keyLink({ key, db }) {
  const link = el("a.key", key);
  Object.assign(link, { href: "#explain", title: key });
  Object.assign(link.dataset, { key, db });
  return [link, inDatabase(db)];
}

function policyState(policy) {
  if (policy.problem) return pill("bad", "Not caching");
  if (policy.breakerOpen) return pill("bad", "Queries paused");
  return policy.fresh ? pill("good", "Fresh") : pill("warn", "Not proved fresh");
}

export function showPolicies({ policies, database }) {
  const ratio = (policy) => policy.hits / (policy.hits + policy.misses);
  const troubled = (policy) => Boolean(policy.problem || policy.breakerOpen);
  fill(byId("policies"), table(policies?.toSorted((a, b) => troubled(b) - troubled(a)), {
    "Key": (p) => [el("code", p.key), el("small", p.mode), inDatabase(p.db), p.problem && el("p.bad", p.problem)],
    "State": policyState,
    "Hit ratio": (p) => [percent(ratio(p)), meter("l2", ratio(p))],
    "Reads/s": (p) => count(p.hits + p.misses),
    "Queries/s": (p) => count(p.queries),
    "Invalidations/s": (p) => count(p.invalidations),
    "Failures/s": (p) => el(p.failures ? "span.bad" : "span", count(p.failures)),
  }, database ? "No policy follows a table. tiercel init writes some from the schema." : "No policy follows a table, so every key behaves as it does on Redis."));
}

export function showHot({ hot }) {
  fill(byId("hot"), table(hot, {
    "Key": keyLink,
    "Writes": (k) => percent(k.writes / (k.reads + k.writes)),
    "Uses/s": (k) => [count(k.perSecond), meter("l1", k.perSecond / hot[0].perSecond)],
  }, hot ? "No key has stood out in the last minute." : "This user may not run CACHE.HOTKEYS."));
}

const length = (k) => (k.type === "string" || !k.length ? "" : count(k.length));

export function showBig(big) {
  fill(byId("big"), table(big, {
    "Key": keyLink,
    "Type": (k) => k.type,
    "Items": length,
    "Memory": (k) => [bytes(k.bytes), meter("tail", k.bytes / big[0].bytes)],
  }, "No keys found."));
}

export function showSlow({ slow }) {
  fill(byId("slow"), table(slow, {
    "Command": (c) => Object.assign(el("code", c.command), { title: c.command }),
    "Client": (c) => c.client,
    "When": (c) => `${age(c.age)} ago`,
    "Took": (c) => seconds(c.took),
  }, slow ? "The slowlog is empty." : "This user may not run SLOWLOG GET."));
}

const states = {
  cached: "Cached",
  uncached: "Not cached",
  null: "Remembered as having no row",
  expired: "Past its ttl, and kept for refresh or stale_if_error",
  provisional: "Written just after its row changed, so it lives at most max_lag",
  filtered: "Ruled out by the Bloom filter",
};

export function showExplanation({ key, policy, stored }) {
  const code = (text) => text && el("code", text);
  byId("explanation").replaceChildren(facts(
    ["Key", code(key)],
    ["Policy", policy ? [code(policy.key), ` ${policy.mode}`] : "None: it behaves as it does on Redis"],
    ["State", policy?.state && [states[policy.state] ?? policy.state, !policy.fresh && el("span.bad", ", and not proved fresh")]],
    ["Problem", policy?.problem && el("span.bad", policy.problem)],
    ["Stored", stored ? `${stored.type}, ${bytes(stored.bytes)}${length(stored) && `, ${length(stored)} items`}` : "Nothing"],
    ["Expires", stored && (stored.ttl ? `in ${seconds(stored.ttl)}` : "Never")],
    ["Placeholders", code(policy?.placeholders?.join(", "))],
    ["Dropped by changes to", code(policy?.tables?.join(", "))],
    ["Query", code(policy?.query)]));
}
