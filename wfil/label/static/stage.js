// The image with its layers: zooming, panning and drawing. Points are in the image's own pixels.

const MARGIN = 34;

export class Stage {
  brush = null; // Its label, its colour and its radius on the screen. Without one, dragging pans.
  unsaved = []; // Strokes that the paint layer does not show yet.
  #view = { x: 0, y: 0, scale: 1 };
  #size = null;
  #stroke = null;
  #dragging = false;
  #pointer = null;

  constructor(onStroke) {
    [this.element, this.layers, this.ink] = ["stage", "layers", "ink"].map((id) => document.getElementById(id));
    this.onStroke = onStroke;
    this.element.onpointerdown = (event) => this.#press(event);
    this.element.onpointermove = (event) => this.#move(event);
    this.element.onpointerup = this.element.onpointercancel = () => this.#release();
    this.element.onpointerleave = () => this.#hover(null);
    this.element.oncontextmenu = (event) => event.preventDefault();
    this.element.onwheel = (event) => {
      event.preventDefault();
      this.zoom(Math.exp(-event.deltaY / (event.ctrlKey ? 100 : 400)), this.#onScreen(event));
    };
    new ResizeObserver(() => this.fit()).observe(this.element);
  }

  get isBusy() {
    return Boolean(this.#stroke || this.#dragging);
  }

  // Without a size, there is no image to draw on.
  show(size) {
    [this.#size, this.#stroke, this.unsaved] = [size, null, []];
    this.layers.hidden = !size;
    if (size) Object.assign(this.layers.style, { width: `${size.width}px`, height: `${size.height}px` });
    this.fit();
  }

  fit() {
    const { clientWidth, clientHeight } = this.element;
    const { width, height } = this.#size ?? { width: 1, height: 1 };
    [this.ink.width, this.ink.height] = [clientWidth * devicePixelRatio, clientHeight * devicePixelRatio];
    const scale = Math.min((clientWidth - MARGIN) / width, (clientHeight - 2 * MARGIN) / height);
    this.#view = { x: (clientWidth - scale * width) / 2, y: (clientHeight - scale * height) / 2, scale };
    this.draw();
  }

  zoom(factor, [x, y] = [this.element.clientWidth / 2, this.element.clientHeight / 2]) {
    const view = this.#view;
    const scale = Math.min(Math.max(view.scale * factor, 0.02), 64);
    this.#view = { x: x - ((x - view.x) * scale) / view.scale, y: y - ((y - view.y) * scale) / view.scale, scale };
    this.draw();
  }

  #onScreen(event) {
    const corner = this.element.getBoundingClientRect();
    return [event.clientX - corner.left, event.clientY - corner.top];
  }

  #inImage(event) {
    const [x, y] = this.#onScreen(event);
    return [x - this.#view.x, y - this.#view.y].map((value) => Math.round((10 * value) / this.#view.scale) / 10);
  }

  #press(event) {
    if (!this.#size) return;
    this.element.setPointerCapture(event.pointerId);
    this.#dragging = event.button !== 0 || !this.brush;
    if (this.#dragging) return;
    this.#stroke = { ...this.brush, radius: this.brush.radius / this.#view.scale, points: [this.#inImage(event)] };
    this.draw();
  }

  #move(event) {
    const [x, y] = this.#onScreen(event);
    if (this.#dragging && this.#pointer) {
      this.#view.x += x - this.#pointer[0];
      this.#view.y += y - this.#pointer[1];
    }
    this.#stroke?.points.push(this.#inImage(event));
    this.#hover([x, y]);
  }

  #hover(pointer) {
    this.#pointer = pointer;
    this.draw();
  }

  #release() {
    const stroke = this.#stroke;
    [this.#stroke, this.#dragging] = [null, false];
    if (!stroke) return;
    this.unsaved.push(stroke);
    this.onStroke(stroke);
  }

  draw() {
    const { x, y, scale } = this.#view;
    this.layers.style.transform = `translate(${x}px, ${y}px) scale(${scale})`;
    this.layers.style.setProperty("--pixel", `${1 / scale}px`);
    this.layers.classList.toggle("close", scale > 5);
    this.element.classList.toggle("panning", !this.brush);
    const pen = this.ink.getContext("2d");
    pen.reset();
    pen.scale(devicePixelRatio, devicePixelRatio);
    pen.lineCap = pen.lineJoin = "round";
    for (const stroke of [...this.unsaved, this.#stroke].filter(Boolean)) {
      Object.assign(pen, { strokeStyle: stroke.colour, lineWidth: 2 * stroke.radius * scale, globalAlpha: 0.85 });
      pen.beginPath();
      for (const point of [stroke.points[0], ...stroke.points]) pen.lineTo(x + scale * point[0], y + scale * point[1]);
      pen.stroke();
    }
    if (!this.brush || !this.#pointer) return;
    pen.beginPath();
    pen.arc(...this.#pointer, this.brush.radius, 0, 2 * Math.PI);
    for (const [strokeStyle, lineWidth] of [["black", 3], ["white", 1]]) {
      Object.assign(pen, { strokeStyle, lineWidth }).stroke();
    }
  }
}
