// Shows the entries that were alive at a stop. Python has drawn and stamped them all.
import { mount } from "./explorer.js";

const PAGE = 40;
const session = JSON.parse(document.getElementById("session").textContent);
const last = session.first + session.frames.length - 1;
const state = { stop: last, pane: "turns", discarded: false, speed: 1, due: null, query: "" };
const opened = new Set();
let [shown, hits, hit, words, notice] = [null, [], 0, [], ""];

const asHtml = (text) => text.replaceAll("&", "&amp;").replaceAll("<", "&lt;");
const textOf = (html) =>
  html.replace(/<[^>]*>/g, "").replaceAll("&lt;", "<").replaceAll("&gt;", ">").replaceAll("&amp;", "&");

function grown(entry) {
  const { text, stops, lengths } = session.growths[entry.grows];
  const said = text.slice(0, lengths[stops.findLastIndex((stop) => stop <= state.stop)] ?? 0);
  return `${entry.html.slice(0, -6)}<div class="rs-part"><div class="rs-text">${asHtml(said)}</div></div></div>`;
}

function alive() {
  return session.entries.filter(
    (entry) =>
      entry.since <= state.stop &&
      state.stop < (entry.until ?? Infinity) &&
      (state.discarded || !entry.is_gone) &&
      (entry.inside ?? []).every((name) => opened.has(name)),
  );
}

function draw(news = {}, target = null) {
  const entries = alive();
  const place = entries.findIndex((entry) => entry.name === target);
  if (place >= 0) shown = [Math.max(0, place - 5), place + PAGE];
  const [start, stop] = shown ?? [Math.max(0, entries.length - PAGE), Infinity];
  const uses = new Map();
  const drawn = entries.slice(start, stop).map((entry) => {
    uses.set(entry.name, (uses.get(entry.name) ?? 0) + 1);
    const html = "grows" in entry ? grown(entry) : (opened.has(entry.name) && entry.opened) || entry.html;
    return [`${entry.name}-${uses.get(entry.name)}`, html];
  });
  const at = state.stop - session.first;
  const status = [
    session.name,
    session.rows[at]
      ? `reconstructed: row ${session.rows[at]}`
      : `frame ${session.frames[at].toLocaleString("en")} of ${session.total.toLocaleString("en")}`,
    session.times[at] && `${session.times[at]} UTC`,
    state.due !== null && `playing ×${state.speed}`,
  ];
  const pressed = [`pane ${state.pane}`, state.discarded && "discarded", state.due !== null && "play"];
  paint({
    ...news,
    ...(place >= 0 && { scroll: `${target}-1` }),
    entries: drawn,
    earlier: start,
    later: Math.max(0, entries.length - stop),
    stop: state.stop,
    status: status.filter(Boolean).join(" · "),
    matches: state.query && (hits.length ? `${hit + 1} of ${hits.length}` : session.no_match),
    notice,
    pressed,
    words,
  });
  showTurn();
}

function showTurn() {
  const side = root.querySelector(".rs-side");
  const row = side.children[session.jumps.turn.findIndex((end) => end >= state.stop)];
  if (state.pane !== "turns" || row?.classList.contains("rs-current")) return;
  side.querySelector(".rs-current")?.classList.remove("rs-current");
  row?.classList.add("rs-current");
  const top = row ? row.offsetTop - side.scrollTop : 0;
  if (top < 0 || top > side.clientHeight - 20) side.scrollTop = row.offsetTop - side.clientHeight / 2;
}

function go(stop) {
  state.stop = Math.max(session.first, Math.min(last, stop));
  shown = null;
  return { scroll: "end" };
}

function jump(kind, direction) {
  const stops = [...session.jumps[kind]].sort((a, b) => (a - b) * direction);
  const next = stops.find((stop) => (stop - state.stop) * direction > 0);
  if (!stops.length) notice = "There is none.";
  return go(next ?? (kind === "turn" ? direction * Infinity : (stops[0] ?? state.stop)));
}

function play(now) {
  if (state.due === null) return;
  const before = state.stop;
  while (state.due <= now && state.stop < last) {
    state.stop += 1;
    state.due += (session.pauses[state.stop - session.first] ?? 0) / state.speed;
  }
  state.due = state.stop < last ? Math.max(state.due, now - 200) : null;
  if (state.stop !== before || state.due === null) draw(go(state.stop));
  if (state.due === null) nameMoment();
  requestAnimationFrame(play);
}

function search(query) {
  if (query === state.query && hits.length) return showHit(1);
  state.query = query;
  words = [...query.toLowerCase().matchAll(/"([^"]+)"|\S+/g)].map((found) => found[1] ?? found[0]);
  const found = new Map();
  for (const entry of words.length ? session.entries : []) {
    const growth = session.growths[entry.grows];
    const text = (growth?.text ?? textOf(entry.opened || entry.html)).toLowerCase();
    const stop = growth ? Math.max(entry.since, growth.stops.at(-1)) : entry.since;
    const isThere = stop < (entry.until ?? Infinity) && !(entry.is_gone && found.has(entry.name));
    const isFirst = !(found.get(entry.name)?.stop <= stop);
    if (isThere && isFirst && words.every((word) => text.includes(word))) found.set(entry.name, { entry, stop });
  }
  hits = [...found.values()].sort((a, b) => a.stop - b.stop);
  hit = 0;
  return showHit(0);
}

function showHit(direction) {
  if (!hits.length) return {};
  hit = (hit + direction + hits.length) % hits.length;
  const { entry, stop } = hits[hit];
  for (const name of [entry.name, ...(entry.inside ?? [])]) opened.add(name);
  state.discarded ||= Boolean(entry.is_gone);
  return { ...go(stop), target: entry.name };
}

function scroll(where) {
  const [start, stop] = shown ?? [Math.max(0, alive().length - PAGE), Infinity];
  const from = { first: 0, earlier: Math.max(0, start - PAGE), later: Math.max(start, stop - 4 * PAGE) }[where];
  shown = [from, where === "later" ? stop + PAGE : from + (where === "first" ? 1 : 5) * PAGE];
  return where === "first" ? { scroll: "start" } : {};
}

const MOVES = {
  seek: (stop) => go(stop === "end" ? last : Number(stop)),
  step: (by) => go(state.stop + Number(by)),
  start: () => go(0),
  live: () => go(last),
  turn: (by) => jump("turn", Number(by)),
  finding: (by) => jump("finding", Number(by)),
  tool: (by) => jump("tool", Number(by)),
  hit: (by) => showHit(Number(by)),
  search,
};
const OTHERS = {
  scroll,
  play() {
    if (state.due === null && state.stop === last) go(0);
    state.due = state.due === null ? performance.now() : null;
    requestAnimationFrame(play);
  },
  speed(factor) {
    state.speed = Math.max(0.125, Math.min(64, state.speed * Number(factor)));
  },
  discarded() {
    state.discarded = !state.discarded;
  },
  toggle(id) {
    const name = Number.parseInt(id, 10);
    shown ??= [Math.max(0, alive().length - PAGE), Infinity];
    if (!opened.delete(name)) opened.add(name);
  },
  pane(name) {
    if (name in session.panes) state.pane = name;
    return { side: session.panes[state.pane] };
  },
};

const root = document.querySelector(".rs-app");
const paint = mount(root, session.keys, ({ action, value, token }) => {
  notice = "";
  if (action in MOVES) state.due = null;
  const { target, ...news } = (MOVES[action] ?? OTHERS[action])?.(value) ?? {};
  queueMicrotask(() => draw({ ...news, ack: token }, target));
  if (action in MOVES || action === "play") nameMoment();
});

let naming;
function nameMoment() {
  clearTimeout(naming); // Browsers limit how often the address may change.
  const at = state.stop - session.first;
  const address = `#${session.frames[at]}${session.rows[at] ? `.${session.rows[at]}` : ""}`;
  naming = setTimeout(() => history.replaceState(null, "", address), 300);
}

function openAddress() {
  const [frame, row = 0] = /^#\d+(\.\d+)?$/.test(location.hash) ? location.hash.slice(1).split(".") : [Infinity];
  const place = session.frames.findIndex((each, at) => each > frame || (each >= frame && session.rows[at] >= row));
  draw({ ...go(place < 0 ? last : session.first + place), first: session.first, last, marks: session.marks, side: session.panes[state.pane] });
}

addEventListener("hashchange", openAddress);
openAddress();
root.focus();
