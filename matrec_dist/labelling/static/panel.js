// The side panel: the classes, what is left, the accuracy, and the command that trains.

import { byId, element, keyCap, number, plural, tinted } from "./parts.js";

const percent = (share) => `${Math.round(100 * share)}%`;
let drawnNames = null;

/** `actions` has `give(name, several)` and `edit(name)`. */
export function drawPanel(state, actions) {
  drawClasses(state.classes, actions);
  drawProgress(state);
  drawAccuracy(state.accuracy);
  byId("review-count").textContent = number(state.to_review);
  byId("review-count").hidden = !state.to_review;
  byId("search").hidden = !state.can_search;
  if (byId("command").textContent !== state.command) {
    const words = state.command.split(" ").flatMap((word) => [" ", element("span", "", word)]);
    byId("command").replaceChildren(...words.slice(1));
  }
}

function drawClasses(classes, actions) {
  const names = classes.map(({ name }) => name);
  if (JSON.stringify(names) !== drawnNames) { // rows are otherwise kept, and the keyboard's focus with them
    drawnNames = JSON.stringify(names);
    byId("classes").replaceChildren(...names.map((name, place) => classRow(name, place, actions)));
    byId("class-names").replaceChildren(...names.map((name) => new Option(name, name)));
  }
  byId("classes").querySelectorAll(".count").forEach((cell, place) => (cell.textContent = number(classes[place].count)));
}

function classRow(name, place, actions) {
  const give = element("button", "give", keyCap(place), element("span", "name", name), element("span", "count"));
  give.title = `Label the selected photos ${name}`;
  give.addEventListener("click", (event) => actions.give(name, event.shiftKey));
  const more = element("button", "more", "•••");
  more.title = more.ariaLabel = `Rename, merge or browse ${name}`;
  more.addEventListener("click", () => actions.edit(name));
  return tinted(element("li", "", give, more), place);
}

function drawProgress(state) {
  byId("labelled").textContent = number(state.labelled);
  byId("left").textContent = `${number(state.left)} left`;
  Object.assign(byId("labelled-bar"), { max: state.labelled + state.left || 1, value: state.labelled });
  const remarks = [];
  if (state.unsure) remarks.push(`The model is unsure of ${number(state.unsure)}.`);
  if (state.aside) remarks.push(`${number(state.aside)} set aside.`);
  if (state.unreadable) remarks.push(`${number(state.unreadable)} unreadable, named in the terminal.`);
  byId("remarks").textContent = remarks.join(" ");
  byId("working").hidden = !state.working;
  byId("stage").textContent = `Looked at ${number(state.ready)} of ${plural(state.total, "photo")}`;
}

function drawAccuracy(accuracy) {
  byId("measured").hidden = !accuracy;
  if (!accuracy) {
    byId("accuracy-basis").textContent = "Not measured yet. It comes from the photos that you label under Test.";
    return;
  }
  byId("accuracy").textContent = percent(accuracy.share);
  byId("interval").textContent = `likely ${Math.round(100 * accuracy.low)} to ${percent(accuracy.high)}`;
  byId("accuracy-basis").textContent = `On ${plural(accuracy.count, "photo")} drawn at random, which the model does not learn from.`;
  Object.assign(byId("range").style, { left: percent(accuracy.low), right: percent(1 - accuracy.high) });
  byId("estimate").style.left = percent(accuracy.share);
}
