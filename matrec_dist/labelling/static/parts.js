// Small pieces of the page. Users' names only ever become text nodes and attribute values.

/** The classes' keys, in order: the digits, and the letters that no command uses. */
export const CLASS_KEYS = [..."1234567890qwertyiopsdfghjklcvb"];

export const byId = (id) => document.getElementById(id);
export const number = (value) => value.toLocaleString("en");
export const plural = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;

export function element(tag, className, ...children) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children);
  return made;
}

/** Colour an element as the class at this place. The golden angle keeps neighbours' hues apart. */
export function tinted(made, place) {
  made.classList.add("tinted");
  made.style.setProperty("--hue", (255 + 137.5 * place) % 360);
  return made;
}

export function keyCap(place) {
  return element("kbd", "", CLASS_KEYS[place]?.toUpperCase() ?? "");
}

/** A photo's saved labels as solid chips, or else its suggested ones as dashed chips. */
export function chips(photo, classes) {
  const chip = (name, kind, text) => tinted(element("span", `chip name ${kind}`, text), classes.indexOf(name));
  if (photo.labels.length) return photo.labels.map((name) => chip(name, "saved", name));
  if (photo.aside) return [element("span", "quiet", "Set aside")];
  if (photo.suggested.length) return photo.suggested.map((name) => chip(name, "suggested", `${name}?`));
  return [element("span", "quiet", "No label")];
}
