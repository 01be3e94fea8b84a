// The screenful of photos, with its cursor and selection, and the enlarged view of the photo at the cursor.

import { byId, chips, element, keyCap } from "./parts.js";
import { photoAddress } from "./server.js";

const SCREENFUL = 24;
const SMALL_PICTURE = 256; // pixels

export class Grid {
  photos = [];
  classes = [];
  selected = new Set();
  cursor = 0;

  /** `onChange` hears of every change of the photos or the selection. */
  constructor(onChange) {
    this.onChange = onChange;
    this.root = byId("grid");
    this.viewer = byId("viewer");
    this.viewer.addEventListener("close", () => this.focus());
    this.root.replaceChildren(...Array.from({ length: SCREENFUL }, () => element("div", "tile waiting")));
  }

  get current() {
    return this.photos[this.cursor];
  }

  /** What a key acts on: the selection, or else the photo at the cursor. */
  get chosen() {
    if (this.selected.size && !this.viewer.open) return this.photos.filter((_, place) => this.selected.has(place));
    return this.current ? [this.current] : [];
  }

  get columns() {
    return getComputedStyle(this.root).gridTemplateColumns.split(" ").length;
  }

  focus() {
    this.root.focus({ preventScroll: true });
  }

  show(photos) {
    this.photos = photos;
    this.selected.clear();
    this.cursor = 0;
    this.viewer.close();
    this.root.hidden = !photos.length;
    const size = (devicePixelRatio * this.root.clientWidth) / this.columns > SMALL_PICTURE ? "medium" : "small";
    this.root.replaceChildren(...photos.map((photo, place) => this.tile(photo, place, size)));
    this.root.parentElement.scrollTo(0, 0);
    window.scrollTo(0, 0);
    this.draw();
  }

  tile(photo, place, size) {
    const image = Object.assign(new Image(), { src: photoAddress(photo.id, size), alt: photo.name, draggable: false });
    const tile = element("div", "tile", element("div", "picture", image, element("span", "reason")), element("div", "labels"));
    Object.assign(tile, { id: `photo-${photo.id}`, title: photo.name, role: "option" });
    image.addEventListener("load", () => {
      const ratio = image.naturalWidth / image.naturalHeight; // filling the tile would hide half of such a photo
      tile.classList.toggle("whole", ratio < 0.95 || ratio > 2);
    });
    image.addEventListener("error", () => tile.classList.add("broken"));
    tile.addEventListener("click", (event) => (event.shiftKey ? this.moveTo(place, true) : this.toggle(place)));
    tile.addEventListener("dblclick", () => this.enlarge());
    return tile;
  }

  /** Take over what the server says is on disk for these photos. */
  update(saved) {
    for (const entry of saved) Object.assign(this.photos.find((photo) => photo.id === entry.id) ?? {}, entry);
    this.draw();
  }

  draw() {
    this.photos.forEach((photo, place) => {
      const tile = this.root.children[place];
      const reason = tile.querySelector(".reason");
      tile.ariaSelected = this.selected.has(place);
      tile.classList.toggle("cursor", place === this.cursor);
      tile.classList.toggle("aside", photo.aside);
      tile.querySelector(".labels").replaceChildren(...chips(photo, this.classes));
      reason.replaceChildren(...this.remark(photo));
      reason.hidden = !reason.childNodes.length;
    });
    this.root.setAttribute("aria-activedescendant", this.current ? `photo-${this.current.id}` : "");
    if (this.viewer.open) this.drawEnlarged();
    this.onChange();
  }

  /** Over the picture: what the model would call a disputed photo, with that class's key, or that it is a stranger. */
  remark(photo) {
    if (photo.reason === "stranger" && !photo.labels.length) return ["Unlike the rest"];
    if (!photo.labels.length || !photo.suggested.length || photo.labels.join() === photo.suggested.join()) return [];
    if (!["mistake", "likely wrong"].includes(photo.reason)) return [];
    const place = this.classes.indexOf(photo.suggested[0]);
    return [element("span", "name", `Model: ${photo.suggested.join(", ")}`), keyCap(place)];
  }

  moveTo(place, selecting = false) {
    if (place < 0 || place >= this.photos.length) return;
    if (selecting) {
      for (let at = Math.min(place, this.cursor); at <= Math.max(place, this.cursor); at++) this.selected.add(at);
    }
    this.cursor = place;
    this.root.children[place].scrollIntoView({ block: "nearest" });
    this.draw();
  }

  toggle(place = this.cursor) {
    if (!this.photos[place]) return;
    if (!this.selected.delete(place)) this.selected.add(place);
    this.cursor = place;
    this.draw();
  }

  select(all) {
    this.selected = new Set(all ? this.photos.keys() : []);
    this.draw();
  }

  /** After a key has dealt with the chosen photos, go to the one that follows them. */
  advance() {
    const last = this.photos.indexOf(this.chosen.at(-1));
    this.select(false);
    this.moveTo(Math.min(last + 1, this.photos.length - 1));
  }

  enlarge() {
    if (this.viewer.open || !this.current) return this.viewer.close();
    this.drawEnlarged();
    this.viewer.showModal();
  }

  drawEnlarged() {
    const address = photoAddress(this.current.id, "large");
    if (byId("large").getAttribute("src") !== address) {
      // A new element, so that the previous photo never stands above this one's name while it loads.
      byId("large").replaceWith(Object.assign(new Image(), { id: "large", src: address, alt: this.current.name }));
    }
    byId("large-name").textContent = this.current.name;
    byId("large-labels").replaceChildren(...chips(this.current, this.classes));
  }
}
