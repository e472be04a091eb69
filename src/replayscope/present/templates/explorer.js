// Paints views and forwards input. What to show is decided by whoever calls `mount`.

const NEAR_EDGE = 150;
const NUDGE_AFTER = [14, 28];

function highlight(node, words) {
  if (!words.length) return;
  const walker = document.createTreeWalker(node, NodeFilter.SHOW_TEXT);
  const texts = [];
  while (walker.nextNode()) texts.push(walker.currentNode);
  // A phrase that styling has cut up is marked word by word.
  const isCut = (word) =>
    node.textContent.toLowerCase().includes(word) && !texts.some((each) => each.data.toLowerCase().includes(word));
  const wanted = words.flatMap((word) => (isCut(word) ? word.split(" ") : word)).filter(Boolean);
  const pattern = new RegExp(`(${wanted.map((word) => word.replace(/[.*+?^${}()|[\]\\]/g, "\\$&")).join("|")})`, "i");
  for (const text of texts.filter((each) => pattern.test(each.data))) {
    const pieces = text.data.split(pattern).map((piece, number) => {
      return number % 2 ? Object.assign(document.createElement("mark"), { textContent: piece }) : piece;
    });
    text.replaceWith(...pieces);
  }
}

function entryPainter(scroller) {
  const list = scroller.querySelector(".rs-entries");
  const template = document.createElement("template");
  let drawn = new Map();
  return (entries, words, target) => {
    const wasAtEnd = scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight < 4;
    const anchor = [...list.children].find((each) => each.offsetTop >= scroller.scrollTop - 40);
    const offset = anchor && anchor.offsetTop - scroller.scrollTop;
    const before = drawn;
    drawn = new Map();
    for (const [id, html] of entries) {
      const look = `${words}\n${html}`;
      if (before.get(id)?.look === look) {
        drawn.set(id, before.get(id));
        continue;
      }
      template.innerHTML = html;
      const node = template.content.firstElementChild;
      node.dataset.id = id;
      highlight(node, words);
      drawn.set(id, { look, node });
    }
    const nodes = [...drawn.values()].map((each) => each.node);
    const wanted = new Set(nodes);
    for (const node of [...list.children]) if (!wanted.has(node)) node.remove();
    nodes.forEach((node, place) => {
      if (list.children[place] !== node) list.insertBefore(node, list.children[place] ?? null);
    });
    const found = drawn.get(target)?.node;
    const kept = drawn.get(anchor?.dataset.id)?.node;
    if (found) {
      found.classList.add("rs-chosen");
      const top = (found.querySelector("mark") ?? found).getBoundingClientRect().top;
      scroller.scrollTop += top - scroller.getBoundingClientRect().top - scroller.clientHeight / 3;
    } else if (target === "start") scroller.scrollTop = 0;
    else if (target === "end" || (target === "grown" && wasAtEnd)) scroller.scrollTop = scroller.scrollHeight;
    else if (kept) scroller.scrollTop = kept.offsetTop - offset;
  };
}

/** Forwards clicks and keys as `send(action, value)`. */
function listen(root, keys, send) {
  const forward = (words) => send(...words.split(/ (.*)/s, 2));
  // Jupyter would take `x` and cut the cell. With Ctrl down it may have the keys, so that Ctrl+S saves.
  for (const type of ["focusin", "pointerdown", "keydown", "keyup"]) {
    root.addEventListener(type, (e) => root.toggleAttribute("data-lm-suppress-shortcuts", !(e.ctrlKey || e.metaKey)));
  }
  root.addEventListener("click", (event) => {
    const action = event.target.closest("[data-do]")?.dataset.do;
    if (!action || getSelection().toString()) return;
    root.focus({ preventScroll: true });
    if (action === "toggle") send(action, event.target.closest(".rs-entry").dataset.id);
    else forward(action);
  });
  root.addEventListener("keydown", (event) => {
    const { target, key } = event;
    const field = root.querySelector({ "/": ".rs-query", g: ".rs-goto", p: ".rs-threads" }[key]);
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    event.stopPropagation();
    if (target.dataset.enter) {
      if (key === "Enter" && event.shiftKey) send("hit", "-1");
      else if (key === "Enter") send(target.dataset.enter, target.value);
      else if (key === "Escape") root.focus();
    } else if (target.tagName !== "SELECT" && !(target.tagName === "BUTTON" && key === " ")) {
      field?.focus();
      field?.select?.();
      if (keys[key]) forward(keys[key]);
      if (field || keys[key]) event.preventDefault();
    }
  });
}

/** Returns the function that paints. It takes only what has changed in the view. */
export function mount(root, keys, send) {
  const part = (name) => root.querySelector(`.rs-${name}`);
  const [slider, scroller] = [root.querySelector("[type=range]"), part("scroller")];
  const paintEntries = entryPainter(scroller);
  const view = { entries: [], words: [] };
  let [unpainted, isPressed, isDragging, awaited, queued, count] = [{}, false, false, null, null, 0];
  const name = Math.random().toString(36).slice(2);

  function ask(action, value = "") {
    awaited = `${name}-${++count}`;
    send({ action, value, token: awaited });
  }
  // A drag or a scroll outruns the answers, so only its newest position waits its turn.
  function askWhenFree(...request) {
    if (awaited) queued = request;
    else ask(...request);
  }
  function askForMore() {
    const below = scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight;
    if (awaited || isDragging || !scroller.clientHeight) return;
    if (view.earlier && scroller.scrollTop < NEAR_EDGE) ask("scroll", "earlier");
    else if (view.later && below < NEAR_EDGE) ask("scroll", "later");
  }
  function say(element, text) {
    element.textContent = text;
    element.hidden = !text;
  }

  function paint() {
    const news = unpainted;
    unpainted = {};
    for (const each of ["status", "notice", "matches"]) if (each in news) part(each).textContent = view[each];
    for (const each of ["marks", "side"]) if (each in news) part(each).innerHTML = view[each];
    // These buttons share the slider's row: a new width would move the slider under the pointer.
    if (!isDragging) {
      say(part("live"), view.live);
      part("stop").hidden = !view.live;
    }
    for (const button of root.querySelectorAll("button")) {
      button.setAttribute("aria-pressed", view.pressed.includes(button.dataset.do));
    }
    root.querySelector("[data-do=play]").textContent = view.pressed.includes("play") ? "Pause" : "Play";
    if ("threads" in news) part("threads").replaceChildren(...view.threads.map((each) => new Option(each)));
    Object.assign(part("threads"), { hidden: !view.threads?.length, selectedIndex: view.thread });
    if (!isDragging && !queued) Object.assign(slider, { min: view.first ?? 0, max: view.last, value: view.stop });
    say(part("earlier"), view.earlier ? `… ${view.earlier.toLocaleString("en")} earlier · go to the first` : "");
    say(part("later"), view.later ? `… ${view.later.toLocaleString("en")} later` : "");
    if ("entries" in news || "words" in news || news.scroll) {
      paintEntries(view.entries, view.words, news.scroll ?? (news.ack ? null : "grown"));
    }
    askForMore();
  }

  listen(root, keys, ask);
  scroller.addEventListener("scroll", askForMore);
  part("threads").addEventListener("change", (event) => ask("thread", `${event.target.selectedIndex}`));
  slider.addEventListener("input", () => askWhenFree("seek", slider.value === slider.max ? "end" : slider.value));
  // What is under a pressed button must stay there until it is let go, or the click is lost.
  root.addEventListener("pointerdown", (event) => {
    isDragging = event.target === slider;
    isPressed = Boolean(event.target.closest("[data-do]"));
    const release = () => {
      isPressed = isDragging = false;
      setTimeout(() => awaited || paint());
    };
    for (const type of ["pointerup", "pointercancel"]) addEventListener(type, release, { once: true });
  });

  return (news) => {
    const known = new Map(view.entries);
    const entries = news.entries?.map(([id, html]) => [id, html ?? known.get(id)]);
    Object.assign(view, news, entries && { entries });
    Object.assign(unpainted, news);
    if (news.ack === awaited) awaited = null;
    if (!awaited && queued) ask(...queued.splice(0));
    if (!queued?.length) queued = null;
    if (!isPressed) paint();
  };
}

function mountSessions(root, _keys, send) {
  listen(root, {}, (action, value) => send({ action, value }));
  const query = root.querySelector(".rs-query");
  query.addEventListener("input", () => send({ action: "filter", value: query.value }));
  // Rows keep their places under the pointer, and are not painted again under a pressed button.
  let [isPressed, pointedAt] = [false, 0];
  root.addEventListener("pointermove", (event) => {
    isPressed = event.buttons > 0;
    if (event.timeStamp < pointedAt + 1000 || !event.target.closest("td")) return;
    pointedAt = event.timeStamp;
    send({ action: "point" });
  });
  for (const type of ["pointerdown", "pointerup", "pointerleave"]) {
    root.addEventListener(type, () => {
      isPressed = type === "pointerdown";
    });
  }
  return (view) => {
    root.querySelector(".rs-status").textContent = view.status;
    if (!isPressed) root.querySelector(".rs-side").innerHTML = view.side;
  };
}

export default {
  render({ model, el }) {
    const { skeleton, keys, classes, saved } = model.get("setup");
    const root = Object.assign(document.createElement("div"), { innerHTML: skeleton, tabIndex: 0 });
    const nudges = [];
    const paint = (keys ? mount : mountSessions)(root, keys, (input) => {
      try {
        model.send(input);
        // Jupyter's server holds the answer until TCP has acknowledged its "busy", which takes 40 ms unless we send more.
        nudges.splice(0).forEach(clearTimeout);
        if (input.token) nudges.push(...NUDGE_AFTER.map((delay) => setTimeout(() => model.send({}), delay)));
      } catch {
        root.querySelector(".rs-status").textContent = "The kernel has gone. Run the cell again.";
      }
    });
    const receive = (news) => {
      if (news.ack) nudges.splice(0).forEach(clearTimeout);
      if (!root.parentNode && !news.isWhole) return;
      if (!root.parentNode) {
        // Until now, the copy that a saved notebook keeps has stood in for it.
        root.className = `rs rs-app tex2jax_ignore mathjax_ignore ${classes}`;
        el.append(root, Object.assign(document.createElement("style"), { textContent: `.${saved}{display:none}` }));
      }
      paint(news);
    };
    model.on("msg:custom", receive);
    model.send({ action: "hello" });
    return () => model.off("msg:custom", receive);
  },
};
