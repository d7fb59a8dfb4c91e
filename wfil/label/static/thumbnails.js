// The strip of images. Only a batch of a large folder is listed, and its thumbnails are fetched one at a time.

import { Unreachable, ask, imagePath } from "./server.js";

const BATCH = 24;
const GOLDEN = 0.618034;

export function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children); // Strings become text, never markup.
  return made;
}

export class Thumbnails {
  #limit = BATCH;
  #labelled = new Set();
  #current = null;
  #needsSorting = false;
  listed = [];

  constructor(images, onChoose) {
    const ids = ["strip", "thumbnails", "search", "more"];
    [this.strip, this.grid, this.search, this.more] = ids.map((id) => document.getElementById(id));
    // Neighbours in a folder tend to be alike, so each batch is spread over all of it.
    const place = (number) => (images.length > BATCH ? (number * GOLDEN) % 1 : number);
    this.images = images.map((image, number) => ({ ...image, place: place(number), doubt: 0 }));
    this.images.sort((a, b) => a.place - b.place);
    this.onChoose = onChoose;
    this.search.oninput = () => this.arrange();
    this.more.onclick = () => {
      this.#limit += BATCH;
      this.arrange();
    };
  }

  mark(labelled, current) {
    [this.#labelled, this.#current] = [new Set(labelled), current];
    for (const { key, button } of this.listed) {
      button.classList.toggle("labelled", this.#labelled.has(key));
      button.ariaPressed = key === current;
    }
  }

  arrange() {
    const found = this.images.filter(({ name }) => name.toLowerCase().includes(this.search.value.toLowerCase()));
    const isDone = ({ key }) => this.#labelled.has(key);
    this.listed = found.filter((image, place) => place < this.#limit || isDone(image) || image.key === this.#current);
    this.listed.sort((a, b) => isDone(a) - isDone(b) || b.doubt - a.doubt);
    this.grid.replaceChildren(...this.listed.map((image) => (image.button ??= this.#button(image))));
    this.more.hidden = found.length <= this.#limit;
    this.#needsSorting = false;
    this.mark(this.#labelled, this.#current);
  }

  #button(image) {
    const parts = [element("img", { alt: "" }), element("span", { className: "name" }, image.name)];
    return element("button", { title: image.name, onclick: () => this.onChoose(image.key) }, ...parts);
  }

  // Brings one thumbnail up to `version`, which is null before there is anything to predict. False if all are.
  async refreshOne(version) {
    const stale = this.listed.filter((image) => image.version !== version);
    const image = stale.find((each) => each.version === undefined) ?? stale[0];
    if (!image) {
      // The order stays still under the pointer.
      if (this.#needsSorting && !this.strip.matches(":hover, :has(:focus-visible)")) this.arrange();
      return false;
    }
    const predict = version !== null && image.version !== undefined;
    try {
      const { picture, doubt } = await ask(imagePath(image.key, `/thumbnail${predict ? "?predict" : ""}`));
      [image.button.firstChild.src, image.doubt] = [picture, doubt];
    } catch (error) {
      if (error instanceof Unreachable) return false;
      [image.button.title, image.doubt] = [error.message, -1];
    }
    [image.version, this.#needsSorting] = [predict ? version : null, true];
    return true;
  }
}
