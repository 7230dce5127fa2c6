// Asks the server for its figures, signing in if it must, and hands them to the views.
import { byId, el, empty, fill } from "./dom.js";
import { age, usage } from "./format.js";
import { showBig, showExplanation, showHot, showPolicies, showSlow } from "./lists.js";
import { showCharts, showTiers } from "./tiers.js";

const refreshEvery = 2000, surveyEvery = 10000, patience = 8000; // milliseconds
const main = document.querySelector("main");
let latest, timer, surveyedAt = -Infinity;

async function ask(path) {
  const headers = { "X-Requested-With": "dashboard" };
  if (sessionStorage.authorization) headers.Authorization = sessionStorage.authorization;
  const response = await fetch(`api/${path}`, { headers, signal: AbortSignal.timeout(patience) });
  if (!response.ok) throw Object.assign(new Error((await response.text()).trim()), { status: response.status });
  return response.json();
}

function showStatus(tone, text, ...notices) {
  Object.assign(byId("status"), { className: `pill ${tone}`, textContent: text });
  fill(byId("notices"), notices.filter(Boolean).map((notice) => el(`p.notice.${tone}`, notice)));
}

function show(overview) {
  const { notReady, database, upstream, engine, policies } = latest = overview;
  const problems = [upstream?.problem, engine?.problem, database && !database.fresh && `Copies are not being served: ${database.problem}`];
  if (notReady) showStatus("warn", "Not ready", notReady);
  else if (problems.some(Boolean) || policies?.some((p) => p.problem || p.breakerOpen)) showStatus("bad", "Degraded", ...problems);
  else showStatus("good", "Ready");
  byId("about").textContent = `${overview.host} · ${overview.version} · up ${age(overview.uptime)} · memory ${usage(overview.memory)}`;
  byId("login").hidden = true;
  main.hidden = false;
  main.classList.remove("outdated");
  for (const view of [showTiers, showCharts, showPolicies, showHot, showSlow]) view(overview);
}

function askToSignIn(refusal) {
  byId("refusal").textContent = sessionStorage.authorization ? refusal : "";
  sessionStorage.removeItem("authorization");
  showStatus("quiet", "Signed out");
  main.hidden = true;
  byId("login").hidden = false;
  byId("password").focus();
}

async function refresh() {
  clearTimeout(timer);
  if (document.hidden) return;
  let overview;
  try {
    overview = await ask("overview");
  } catch (error) {
    if (error.status === 401) return askToSignIn(error.message);
    main.classList.add("outdated");
    showStatus("bad", "No data", error.status ? error.message : "Tiercel does not answer. Any figures below are the last that it gave.");
  }
  clearTimeout(timer);
  timer = setTimeout(refresh, refreshEvery);
  if (!overview) return;
  show(overview);
  if (performance.now() - surveyedAt >= surveyEvery) {
    surveyedAt = performance.now();
    ask("big").then(showBig, (error) => fill(byId("big"), empty(error.message)));
  }
}

byId("login").onsubmit = (event) => {
  event.preventDefault();
  const pair = new TextEncoder().encode(`${byId("user").value}:${byId("password").value}`);
  sessionStorage.authorization = `Basic ${btoa(String.fromCharCode(...pair))}`;
  byId("password").value = "";
  refresh();
};

byId("explain").onsubmit = (event) => {
  event.preventDefault();
  ask(`key?${new URLSearchParams({ db: byId("db").value, name: byId("key").value })}`)
    .then(showExplanation, (error) => byId("explanation").replaceChildren(empty(error.message)));
};

main.onclick = (event) => {
  const { key, db } = event.target.dataset;
  if (key === undefined) return;
  event.preventDefault();
  byId("key").value = key;
  byId("db").value = db;
  byId("explain").requestSubmit();
  byId("explanation").scrollIntoView({ block: "nearest" });
};

document.onvisibilitychange = refresh;
onresize = () => latest && showCharts(latest);
refresh();
