// A shop's mix of traffic at fixed arrival rates, for k6. See docs/speed.md.
import { sleep } from "k6";
import { SharedArray } from "k6/data";
import exec from "k6/execution";
import http from "k6/http";

const RATES = (__ENV.RATES || "50,100,200").split(",").map(Number);
const SECONDS = Number(__ENV.SECONDS || 20);
const KEY = __ENV.KEY_FILE ? open(__ENV.KEY_FILE).trim() : __ENV.TANDEM_SECRET_KEY;
const SHOPPERS = 200;
const ITEMS = 20;
const headers = { "Content-Type": "application/json", ...(KEY && { Authorization: `Bearer ${KEY}` }) };

// EVENTS is a file written by `tandem export --events events.jsonl`.
const histories = new SharedArray("histories", () => {
  const byUser = new Map();
  for (const line of open(__ENV.EVENTS).split("\n", 200000).filter(Boolean)) {
    const { user_id, item_id } = JSON.parse(line);
    if (!byUser.has(user_id)) byUser.set(user_id, []);
    byUser.get(user_id).push(item_id);
  }
  return [...byUser.values()].map((items) => items.slice(-50));
});

const draw = (count) => Math.floor(Math.random() * count);
const shopper = () => `load-test-${draw(SHOPPERS)}`;
// Each kind's share in a hundred requests, its route and its body.
const MIX = {
  recommend: [45, "/recommend", (history) => ({ history })],
  stored: [15, "/recommend", () => ({ user_id: shopper() })],
  similar: [10, "/similar", (history) => ({ item_ids: history.slice(-1) })],
  together: [5, "/bought-together", (history) => ({ item_ids: history.slice(-2) })],
  trending: [5, "/trending", () => ({})],
  events: [19, "/events", ([item_id]) => ({ events: [{ user_id: shopper(), item_id, event_type: "view" }] })],
  items: [1, "/items", () => ({ items: [{ item_id: `load-test-${draw(ITEMS)}`, in_stock: false, price: draw(100) }] })],
};
const kinds = Object.entries(MIX).flatMap(([kind, [share]]) => Array(share).fill(kind));
const step = (rate) => `scenario:at${rate}`;

export const options = {
  discardResponseBodies: true,
  summaryTrendStats: ["count", "med", "p(95)", "p(99)"],
  scenarios: {},
  thresholds: { http_req_failed: ["rate<0.01"] },
};
RATES.forEach((rate, place) => {
  options.scenarios[`at${rate}`] = {
    executor: "constant-arrival-rate",
    rate,
    duration: `${SECONDS}s`,
    startTime: `${place * (SECONDS + 1)}s`,
    preAllocatedVUs: Math.ceil(rate / 4),
  };
  // k6 reports a subset of a metric only if a threshold names it, even an empty one.
  for (const metric of ["http_req_duration", "http_req_failed", "dropped_iterations"]) {
    options.thresholds[`${metric}{${step(rate)}}`] = [];
  }
});
for (const kind of Object.keys(MIX)) options.thresholds[`http_req_duration{kind:${kind}}`] = [];

// A proxy that has only just started answers 503 until it has found the replicas.
export function setup() {
  while (http.get(`${__ENV.URL}/ready`, { responseCallback: null }).status !== 200) sleep(1);
}

export default function () {
  const kind = kinds[draw(kinds.length)];
  const [, route, body] = MIX[kind];
  const history = histories[exec.scenario.iterationInTest % histories.length];
  const answer = http.post(__ENV.URL + route, JSON.stringify(body(history)), { headers, tags: { kind } });
  // 503 is how an overloaded service is meant to answer, and would flood the log.
  if (![200, 503].includes(answer.status)) console.warn(`${route}: ${answer.status} ${answer.error}`);
}

export function teardown() {
  for (let n = 0; n < SHOPPERS; n++) http.del(`${__ENV.URL}/users/load-test-${n}`, null, { headers });
  for (let n = 0; n < ITEMS; n++) http.del(`${__ENV.URL}/items/load-test-${n}`, null, { headers });
}

export function handleSummary({ metrics }) {
  const of = (metric, subset) => metrics[`${metric}{${subset}}`]?.values ?? {};
  const row = (...cells) => cells.map((cell) => String(cell).padStart(11)).join("");
  const latencies = (subset) => {
    const values = of("http_req_duration", subset);
    return [values.count, ...["med", "p(95)", "p(99)"].map((name) => values[name].toFixed(1))];
  };
  const tails = RATES.map((rate) => of("http_req_duration", step(rate))["p(99)"]);
  // k6 counts a request that failed as a "pass" of its http_req_failed metric.
  const lines = [
    row("rate/s", "requests", "p50 ms", "p95 ms", "p99 ms", "failed", "not sent"),
    ...RATES.map((rate) =>
      row(rate, ...latencies(step(rate)), of("http_req_failed", step(rate)).passes, of("dropped_iterations", step(rate)).count ?? 0),
    ),
    "",
    row("kind", "requests", "p50 ms", "p95 ms", "p99 ms"),
    ...Object.keys(MIX).map((kind) => row(kind, ...latencies(`kind:${kind}`))),
    "",
    "p99 by rate",
    ...RATES.map((rate, i) => `${row(rate)} ${"█".repeat(Math.ceil((50 * tails[i]) / Math.max(...tails)))} ${tails[i].toFixed(1)} ms`),
  ];
  return { stdout: `${lines.join("\n")}\n` };
}
