// The page's actions. They run one after another, and a label is drawn as saved only once the server has it on disk.

import { Grid } from "./grid.js";
import { listenToKeys } from "./keys.js";
import { drawPanel } from "./panel.js";
import { byId, plural } from "./parts.js";
import { ask, Refusal } from "./server.js";
import { describe, TABS } from "./views.js";

const POLL_EVERY = 1500; // milliseconds
const grid = new Grid(drawButtons);
let state = null; // the server's last word on the classes and counts
let view = { kind: "start" }; // what was asked for
let shown = view; // what came: the server puts a test among the suggestions now and then
let passed = []; // the photos of this view that were skipped, so that others come
let earlier = []; // the screenfuls that were left, to which undo returns
let queue = Promise.resolve();
let unfinished = 0;
let loading = true;

// Running actions

/** Run `action` after all earlier ones. */
function inTurn(action) {
  unfinished++;
  queue = queue.then(action).catch(complain).finally(() => unfinished--);
}

function complain(error) {
  showProblem(error.message, error.status === 0 ? "offline" : "refused");
  if (!(error instanceof Refusal)) console.error(error);
}

function showProblem(text, cause = "") {
  byId("problem-text").textContent = text;
  byId("problem").dataset.cause = cause;
  byId("problem").hidden = !text;
}

function setLoading(now) {
  loading = now;
  grid.root.ariaBusy = now;
  drawButtons();
}

function takeState(latest) {
  state = latest;
  grid.classes = state.classes.map(({ name }) => name);
  drawPanel(state, actions);
  if (state.failure) showProblem(`No more suggestions can be made, but labels are still saved: ${state.failure}`, "failure");
  grid.draw();
}

/** Send a change, and draw what the server then has on disk. */
async function save(name, body) {
  byId("status").textContent = "Saving…";
  try {
    const answer = await ask(name, { ...body, shown: grid.photos.map(({ id }) => id) });
    showProblem(answer.warning, "refused");
    byId("status").textContent = answer.message;
    takeState(answer.state);
    grid.update(answer.photos);
    return answer;
  } catch (error) {
    byId("status").textContent = "Not saved";
    throw error;
  }
}

/** Save `labelsOf(photo)` for each photo. `was` lets the server refuse to overwrite another tab's work. */
function saveLabels(photos, labelsOf, how = {}) {
  const changes = photos.map((photo) => ({ id: photo.id, was: photo.labels, labels: labelsOf(photo) }));
  return save("label", { changes, view: shown.kind, ...how });
}

// Screenfuls

async function load() {
  setLoading(true);
  try {
    let answer = await ask("screen", { ...view, passed });
    if (!answer.photos.length && passed.length) { // all have been skipped, so begin again
      passed = [];
      answer = await ask("screen", { ...view, passed });
    }
    if (view.kind === "start") view = { kind: answer.kind === "review" ? "review" : "next" };
    if (grid.photos.length) earlier = [...earlier.slice(-49), { view: shown, photos: grid.photos }];
    takeState(answer.state);
    showScreen({ ...view, kind: answer.kind }, answer.photos);
  } finally {
    setLoading(false);
  }
}

/** Whether a suggestion names a class that has since been renamed, merged or removed. */
function outdated(photos) {
  return photos.some((photo) => !photo.labels.length && photo.suggested.some((name) => !grid.classes.includes(name)));
}

function showScreen(what, photos) {
  shown = what;
  const { title, advice, empty } = describe(shown, state);
  byId("title").textContent = title;
  byId("explanation").textContent = photos.length ? advice : "";
  [byId("empty-title").textContent, byId("empty-text").textContent] = empty;
  byId("empty").hidden = photos.length > 0;
  for (const tab of document.querySelectorAll("nav button")) tab.ariaCurrent = tab.dataset.view === shown.kind;
  grid.show(photos);
  if (document.activeElement === document.body) grid.focus();
}

function open(wanted) {
  setLoading(true);
  inTurn(async () => {
    [view, passed] = [wanted, []];
    await load();
    grid.focus();
  });
}

/** The photos that Enter would save: disputed labels as they stand, or else suggestions. */
function acceptable() {
  const photos = grid.selected.size ? grid.chosen : grid.photos;
  if (shown.kind === "review") return photos.filter((photo) => photo.labels.length && !photo.checked);
  return photos.filter((photo) => photo.suggested.length && !photo.labels.length && !photo.aside);
}

function drawButtons() {
  const count = acceptable().length;
  const verb = shown.kind === "review" ? `Confirm ${plural(count, "label")}` : `Accept ${plural(count, "suggestion")}`;
  byId("accept-text").textContent = count ? verb : "Next";
  byId("skip").hidden = !count;
  for (const id of ["accept", "enlarge", "similar", "aside"]) byId(id).disabled = !grid.photos.length;
  byId("undo").disabled = !state?.undo;
  byId("undo").title = state?.undo ? `Undo: ${state.undo.text}` : "";
}

/** Leave this screenful, after `first`. Keys do nothing meanwhile: nobody accepts photos that they have not seen. */
function goOn(first) {
  if (loading) return;
  setLoading(true);
  inTurn(async () => {
    try {
      if ((await first()) === "stay") return;
      passed = [...passed, ...grid.photos.map(({ id }) => id)];
      await load();
    } finally {
      setLoading(false);
    }
  });
}

/** Change the chosen photos' labels. */
function label(labelsOf, { advance = true, ...how } = {}) {
  const photos = grid.chosen;
  if (loading || !photos.length) return;
  if (advance) grid.advance();
  inTurn(() => saveLabels(photos, labelsOf, how));
}

// What keys and buttons do

const actions = {
  give(name, several) {
    const standing = (photo) => (photo.labels.length ? photo.labels : photo.suggested);
    const photos = grid.chosen;
    let adding = null; // decided in turn, once earlier keys have been saved
    const toggled = (photo) => {
      adding ??= !photos.every((other) => standing(other).includes(name));
      const others = standing(photo).filter((other) => other !== name);
      return adding ? [...others, name] : others;
    };
    label(several ? toggled : () => [name], { advance: !several });
    if (!grid.viewer.open) grid.focus();
  },
  setAside: () => label(() => [], { aside: true }),
  clear: () => label(() => [], { advance: false }),
  skip: () => goOn(() => {}),
  accept: () =>
    goOn(async () => {
      const photos = acceptable();
      const answer = photos.length && (await saveLabels(photos, (photo) => (photo.labels.length ? photo.labels : photo.suggested)));
      const partly = grid.selected.size > 0 && photos.length > 0;
      grid.select(false);
      if (answer.warning || (partly && acceptable().length)) return "stay";
    }),
  undo: () =>
    inTurn(async () => {
      if (!state?.undo) return;
      const { undone } = await save("undo", { action: state.undo.id });
      const holds = (photos) => photos.some(({ id }) => undone.includes(id));
      if (outdated(grid.photos)) return load();
      if (holds(grid.photos)) return;
      const left = earlier.findLast(({ photos }) => holds(photos) && !outdated(photos));
      if (!left) return;
      passed = passed.filter((id) => !left.photos.some((photo) => photo.id === id));
      if (left.view.kind !== "test") view = left.view;
      showScreen(left.view, left.photos);
      await refresh();
    }),
  similar: () => grid.current && open({ kind: "similar", photo: grid.current.id }),
  turnTab: (step) => open({ kind: TABS.at((TABS.indexOf(shown.kind) + step) % TABS.length) }),
  help: () => byId("help").showModal(),
  edit(name) {
    byId("class-dialog").dataset.name = byId("class-title").textContent = byId("new-name").value = name;
    byId("rename-problem").textContent = "";
    byId("rename-button").textContent = "Rename";
    byId("remove-class").hidden = state.classes.find((other) => other.name === name).count > 0;
    byId("class-dialog").showModal();
    byId("new-name").select();
  },
};

function renameClass(to) {
  inTurn(async () => {
    try {
      await save("rename", { name: byId("class-dialog").dataset.name, to });
    } catch (error) {
      byId("rename-problem").textContent = error.message;
      return;
    }
    byId("class-dialog").close();
    if (view.text && view.kind !== "search") view = { kind: "next" };
    await load();
    grid.focus();
  });
}

function browseClass(kind) {
  byId("class-dialog").close();
  open({ kind, text: byId("class-dialog").dataset.name });
}

function onSubmit(id, handle) {
  byId(id).addEventListener("submit", (event) => {
    event.preventDefault();
    const input = event.target.querySelector("input");
    if (input.value.trim()) handle(input.value.trim(), input);
  });
}

onSubmit("search", (text) => open({ kind: "search", text }));
onSubmit("rename", renameClass);
onSubmit("add-class", (name, input) => {
  input.value = "";
  if (grid.selected.size || grid.classes.includes(name)) label(() => [name], { create: true });
  else inTurn(() => save("class", { name }));
  grid.focus();
});
byId("new-name").addEventListener("input", ({ target }) => {
  const others = grid.classes.filter((name) => name !== byId("class-dialog").dataset.name);
  const merging = others.some((name) => name.toLowerCase() === target.value.trim().toLowerCase());
  byId("rename-button").textContent = merging ? "Merge" : "Rename";
});

const clicks = {
  accept: actions.accept,
  skip: actions.skip,
  undo: actions.undo,
  aside: actions.setAside,
  similar: actions.similar,
  enlarge: () => grid.enlarge(),
  "help-button": actions.help,
  "show-likely": () => browseClass("likely"),
  "show-labelled": () => browseClass("labelled"),
  "remove-class": () => renameClass(""),
  retry() {
    showProblem("");
    open(view);
  },
  async copy() {
    await navigator.clipboard.writeText(state.command);
    byId("status").textContent = "Copied the command";
  },
};
for (const [id, action] of Object.entries(clicks)) {
  byId(id).addEventListener("click", () => {
    if (!document.querySelector("dialog[open]")) grid.focus();
    action();
  });
}
for (const tab of document.querySelectorAll("nav button")) tab.addEventListener("click", () => open({ kind: tab.dataset.view }));
listenToKeys(grid, actions);

// Keeping up with the vectors, and with other tabs

async function refresh() {
  const answer = await ask("state", { shown: grid.photos.map(({ id }) => id) });
  const moreReady = answer.state.ready !== state?.ready || answer.state.working !== state?.working;
  if (byId("problem").dataset.cause === "offline") showProblem("");
  takeState(answer.state);
  grid.update(answer.photos);
  // A screenful that came before any vectors is replaced, unless someone has begun on it.
  const begun = grid.cursor || grid.selected.size || grid.photos.some((photo) => photo.reason || photo.labels.length || photo.aside);
  const typing = document.querySelector("input:focus, dialog[open]");
  const improvable = !grid.photos.length || (shown.kind === "next" && !begun && !typing);
  if ((moreReady && improvable) || outdated(grid.photos)) await load();
}

open(view);
setInterval(() => unfinished || document.hidden || inTurn(refresh), POLL_EVERY);
