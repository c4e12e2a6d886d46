// The page asks the JSON calls for all that it shows, again and again, and draws the answers.

import { detail } from "./detail.js";
import { $, h, show } from "./dom.js";
import { list } from "./lists.js";
import { faults, showHeader, showSidebar, titles } from "./sidebar.js";

const pageSize = 50;
const listedBody = 2 << 10;
const shownBody = 256 << 10;
const minPause = 400;

const state = {
  view: "", topic: "", search: "", live: true,
  cursors: [], // of the pages turned
  selected: null,
  cluster: null, topics: [], groups: [], list: null,
};

async function api(method, path, body) {
  const response = await fetch(`api/${path}`, { method, body: body && JSON.stringify(body) });
  const answer = await response.json();
  if (!response.ok) throw new Error(answer.error);
  return answer;
}

const find = (view, parameters) => api("GET", `${view}?${new URLSearchParams(parameters)}`);

function fetchList() {
  if (state.view === "groups") return null;
  if (state.view === "refusals") return api("GET", "refusals");
  return find(state.view, { topic: state.topic, q: state.search, after: state.cursors.at(-1) ?? "", limit: pageSize, max_body: listedBody });
}

let latestRefresh = 0;
let nextRefresh;

/** Fetches and draws everything. A paused list stays as it is, unless the user has asked for another. */
async function refresh(isAsked = true) {
  clearTimeout(nextRefresh);
  const [thisRefresh, began] = [++latestRefresh, performance.now()];
  try {
    const [cluster, { topics }, { groups }, list] = await Promise.all([
      api("GET", "cluster"), api("GET", "topics"), api("GET", "groups"), isAsked || state.live ? fetchList() : state.list,
    ]);
    if (thisRefresh !== latestRefresh) return;
    Object.assign(state, { cluster, topics, groups });
    if (isAsked || state.live) state.list = list;
    $("#offline").hidden = true;
  } catch {
    if (thisRefresh !== latestRefresh) return;
    $("#offline").hidden = false;
  }
  // Slow answers make for long pauses, so that an open page takes little from a busy cluster.
  nextRefresh = setTimeout(() => document.hidden || refresh(false), Math.max(minPause, 4 * (performance.now() - began)));
  draw();
}

function draw() {
  if (!state.cluster) return;
  showHeader(state);
  showSidebar(state);
  const title = state.topic || titles[state.view];
  document.title = `${title} · liftoff`;
  show($("#title"), title);
  $("#search").hidden = state.view === "groups" || state.view === "refusals";
  $("#live").hidden = state.view === "groups";
  show($("#live"), h(state.live ? "span.dot.on" : "span.dot"), state.live ? "Live" : "Paused");
  show($("#list"), list(state));
}

function select(message) {
  state.selected = message;
  $("#detail").hidden = !message;
  $("#detail").replaceChildren(message ? h("div", null, detail(message)) : "");
  draw();
}

/** Returns m with more of its body, or as it is if the cluster no longer has it there. */
async function extend(m, parameters) {
  return m.truncated && (await find(state.view, { topic: m.topic, id: m.offset_id, ...parameters })).messages[0] || m;
}

function navigate() {
  const [view, query] = location.hash.slice(1).split("?");
  state.view = Object.hasOwn(titles, view) ? view : "messages";
  state.topic = new URLSearchParams(query).get("topic") ?? "";
  Object.assign(state, { cursors: [], list: null });
  select(null);
  refresh();
}

let toastEnd;

function toast(text, tone = "") {
  Object.assign($("#toast"), { textContent: text, className: tone, hidden: false });
  clearTimeout(toastEnd);
  toastEnd = setTimeout(() => ($("#toast").hidden = true), tone ? 8000 : 2500);
}

async function copy(text) {
  await navigator.clipboard.writeText(text);
  toast("Copied");
}

async function change(method, path, body) {
  await api(method, path, body);
  await refresh();
}

function turnPage(cursors) {
  state.cursors = cursors;
  $("#list").scrollTop = 0;
  return refresh();
}

const brokerOf = (element) => `brokers/${element.closest("[data-broker]").dataset.broker}`;

// A click on an element runs the action that its data-do names.
const actions = {
  advance: (button) => change("POST", "clock", { advance: button.dataset.by }),
  changeState: (button) => change("POST", `${brokerOf(button)}/${button.dataset.action}`),
  clearFaults: (button) => change("DELETE", `${brokerOf(button)}/faults`),
  nextPage: () => turnPage([...state.cursors, state.list.next]),
  previousPage: () => turnPage(state.cursors.slice(0, -1)),
  copy: (button) => copy(button.textContent),
  deselect: () => select(null),
  dismiss: (button) => button.closest("dialog").close(),
  askReset: () => $("#reset").showModal(),
  async reset() {
    $("#reset").close();
    state.cursors = [];
    select(null);
    await change("POST", "reset");
  },
  async select(row) {
    const listed = state.list.messages.find((m) => m.offset_id === row.dataset.key);
    select(listed);
    const longer = await extend(listed, { max_body: shownBody });
    if (longer !== listed && state.selected === listed) select(longer);
  },
  async copyBody() {
    const m = await extend(state.selected);
    if (m.truncated) throw new Error("The cluster no longer has the rest of this body.");
    await copy(m.body ?? m.body_base64 ?? "");
  },
  toggleLive() {
    state.live = !state.live;
    draw();
  },
  compose() {
    const { topic, body } = $("#compose form").elements;
    topic.value = state.topic || topic.value;
    show($("#compose .problem"));
    $("#compose").showModal();
    (topic.value ? body : topic).focus();
  },
};

function messageOf({ topic, tag, keys, delay, properties, body }) {
  const pairs = properties.value.split("\n").filter((line) => line.trim()).map((line) => {
    const parts = line.match(/^([^=]*)=(.*)$/) ?? line.match(/^([^:]*):(.*)$/);
    if (!parts) throw new Error(`The property “${line}” is not name=value.`);
    return [parts[1].trim(), parts[2].trim()];
  });
  const due = Date.now() + state.cluster.ahead_ms + delay.value * 1000;
  return {
    topic: topic.value.trim(),
    tag: tag.value.trim(),
    keys: keys.value.match(/[^\s,]+/g) ?? [],
    properties: Object.fromEntries(pairs),
    deliver_at: delay.value > 0 ? new Date(due).toISOString() : undefined,
    body: body.value,
  };
}

/** Listens for an event, and tells the user if its handler fails. */
function on(target, type, handle) {
  target.addEventListener(type, async (event) => {
    if (type === "submit") event.preventDefault();
    try {
      await handle(event.target, event);
    } catch (error) {
      toast(error.message, "bad");
    }
  });
}

on(document, "click", (target) => {
  const element = target.closest("[data-do]");
  return element && actions[element.dataset.do](element);
});

on(document, "keydown", (target, event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) target.form?.requestSubmit();
  if (target.closest("input, textarea, select, dialog")) return;
  const neighbour = { ArrowDown: target.nextElementSibling, ArrowUp: target.previousElementSibling, Enter: target }[event.key];
  if (event.key === "Escape") {
    select(null);
  } else if (event.key === "/") {
    event.preventDefault();
    $("#search").focus();
  } else if (neighbour && target.matches("tr")) {
    event.preventDefault();
    neighbour.focus();
    neighbour.click();
  }
});

on($("#compose form"), "submit", async (form) => {
  const button = form.querySelector(".primary");
  if (button.disabled) return;
  button.disabled = true;
  try {
    const receipt = await api("POST", "messages", messageOf(form.elements));
    $("#compose").close();
    toast(receipt.offset < 0 ? "Sent. It waits under Timers." : `Stored on ${receipt.broker}, in queue ${receipt.queue}`);
  } catch (error) {
    show($("#compose .problem"), error.message);
  }
  button.disabled = false;
  await refresh();
});

on($("#clock"), "submit", async (form) => {
  await change("POST", "clock", { advance: form.elements.by.value.replace(/^\s*\+/, "") });
  form.reset();
});

on($("#brokers"), "change", (menu) => {
  const fault = faults[menu.value];
  menu.value = "";
  return change("POST", `${brokerOf(menu)}/faults`, fault);
});

let searchBegins;

on($("#search"), "input", (input) => {
  clearTimeout(searchBegins);
  searchBegins = setTimeout(() => {
    state.search = input.value.trim();
    turnPage([]);
  }, 150);
});

on($("#topic-filter"), "input", draw);
on(document, "visibilitychange", () => document.hidden || refresh(false));
on(window, "hashchange", navigate);
navigate();
