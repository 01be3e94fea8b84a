// The keyboard. The page's help dialog lists the same keys.

import { byId, CLASS_KEYS } from "./parts.js";

export function listenToKeys(grid, actions) {
  const step = (by, event) => grid.moveTo(grid.cursor + by, event.shiftKey);
  const moves = {
    arrowleft: (event) => step(-1, event),
    arrowright: (event) => step(1, event),
    arrowup: (event) => step(-grid.columns, event),
    arrowdown: (event) => step(grid.columns, event),
  };
  const onOnePhoto = {
    ...moves,
    z: () => grid.enlarge(),
    x: actions.setAside,
    delete: actions.clear,
    backspace: actions.clear,
    u: actions.undo,
    m: actions.similar,
  };
  const onTheGrid = {
    ...onOnePhoto,
    " ": () => grid.toggle(),
    a: () => grid.select(true),
    escape: () => grid.select(false),
    enter: actions.accept,
    n: actions.skip,
    "+": () => byId("add-class").querySelector("input").focus(),
    "/": () => byId("search").querySelector("input").focus(),
    "[": () => actions.turnTab(-1),
    "]": () => actions.turnTab(1),
    "?": actions.help,
  };

  function commandFor(event) {
    const key = event.key.toLowerCase();
    if (event.target.matches("input")) return key === "escape" && !event.target.closest("dialog") && (() => grid.focus());
    if (document.querySelector("dialog[open]:not(#viewer)")) return null;
    if (event.target.matches("button") && [" ", "enter"].includes(key)) return null;
    if ((event.ctrlKey && !event.altKey) || event.metaKey) return { z: actions.undo, a: onTheGrid.a }[key];
    if (event.altKey && key in moves) return null; // the browser's back and forward
    if (key in onTheGrid) return (grid.viewer.open ? onOnePhoto : onTheGrid)[key];
    // Digits go by their place on the keyboard, since Shift changes what they type.
    const name = grid.classes[CLASS_KEYS.indexOf(event.code.match(/^Digit(\d)$/)?.[1] ?? key)];
    return name && !event.altKey && (() => actions.give(name, event.shiftKey));
  }

  document.addEventListener("keydown", (event) => {
    const command = event.key && commandFor(event);
    if (!command) return;
    event.preventDefault();
    const moving = event.key.toLowerCase() in moves;
    if (moving && !grid.viewer.open) grid.focus();
    if (moving || !event.repeat) command(event); // a key held down must not label photo after photo
  });
}
