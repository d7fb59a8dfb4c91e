// The page's state, its buttons and its keys.

import { Outbox, Unreachable, ask, imagePath } from "./server.js";
import { Stage } from "./stage.js";
import { Thumbnails, element } from "./thumbnails.js";

const BACKGROUND = 0;
const UNLABELLED = 255;
const QUIET = 500; // Milliseconds after a stroke in which thumbnails leave the server to it.
const GONE = "wfil label has stopped. Start it again and open the address that it prints. No stroke is lost.";

const $ = (id) => document.getElementById(id);
const sleep = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));
const quoted = (path) => (/^[\w./-]+$/.test(path) ? path : `'${path.replaceAll("'", "'\\''")}'`);

const about = await ask("about");
let state = await ask("state");
let current = null; // The key of the image that is shown.
let [tool, label, renaming, holdingSpace] = ["brush", 1, null, false];
let [lastEdit, shownVersion, latestRequest, awaitingModel] = [0, -1, 0, false];
const history = JSON.parse(sessionStorage.history ?? "{}"); // By image, this tab's edits.

const stage = new Stage((stroke) => {
  stroke.edit = edit("stroke", { label: stroke.label, radius: stroke.radius, points: stroke.points });
});
const thumbnails = new Thumbnails(about.images, open);
const outbox = new Outbox(about.identity, answered, report);

const fileOf = (key) => key?.split("+")[0];
const canPredict = () => state.labelled.length > 0 || state.classes.slice(1).some((each) => each.fixed);

function report(error) {
  $("message").textContent = error instanceof Unreachable ? GONE : error.message;
  $("message").hidden = false;
  clearTimeout(report.timer);
  report.timer = setTimeout(() => ($("message").hidden = true), 8000);
}

function update(fresh) {
  const before = state;
  if (fresh.version < before.version) return; // An answer that was overtaken.
  state = fresh;
  if (state.fine.failure && state.fine.failure !== before.fine.failure) report(new Error(state.fine.failure));
  if (state.fine.finished !== before.fine.finished) predictFinely();
  if (awaitingModel && state.fine.saved) {
    awaitingModel = false;
    $("command").textContent = `wfil predict ${quoted(state.fine.saved)} ${quoted(about.folder)} -o predictions`;
    $("saved").showModal();
  }
  if (JSON.stringify(state.classes) !== JSON.stringify(before.classes)) listClasses();
  render();
}

function listClasses() {
  const buttons = state.classes.map(({ name, colour, fixed }, number) => {
    const swatch = element("span", { className: "swatch" });
    swatch.style.background = colour;
    const parts = [swatch, element("span", { className: "name" }, name), number < 10 ? element("kbd", {}, number) : ""];
    const button = element("button", { onclick: () => choose(number), title: name }, ...parts);
    if (!fixed) Object.assign(button, { title: `${name}. Double-click to rename`, ondblclick: () => startNaming(number) });
    return button;
  });
  $("classes").replaceChildren(...buttons.slice(1));
}

function render() {
  const hasClass = state.classes.length > 1;
  const painted = { brush: label, background: BACKGROUND, eraser: UNLABELLED }[holdingSpace ? "pan" : tool];
  const colour = state.classes[painted]?.colour ?? "#10121699";
  stage.brush = hasClass && painted !== undefined ? { label: painted, colour, radius: Number($("size").value) } : null;
  stage.draw();
  for (const id of ["brush", "background", "eraser", "pan"]) $(id).ariaPressed = id === tool;
  [...$("classes").children].forEach((button, place) => (button.ariaPressed = tool === "brush" && place + 1 === label));
  $("overlay").ariaPressed = !stage.layers.classList.contains("bare");
  $("undo").disabled = !history[current]?.length;
  $("accept").disabled = !canPredict();
  $("save").disabled = !state.labelled.length || state.fine.saving;
  $("welcome").hidden = hasClass;
  $("add").textContent = renaming ? "Rename" : "Add";
  $("count").textContent = `Images: ${state.labelled.length} of ${about.images.length} labelled`;
  $("status").textContent = status();
  $("hint").textContent = hasClass ? hint() : "";
  thumbnails.mark(state.labelled, fileOf(current));
}

function status() {
  if (outbox.length) return "Strokes not saved yet…";
  if (state.fine.saving) return "Finishing the model…";
  if (state.fine.busy) return "Strokes saved. Learning finer detail…";
  return state.labelled.length ? "Strokes saved" : "";
}

function hint() {
  if (!canPredict()) return `Paint a stroke on some ${state.classes[label]?.name}.`;
  if (state.labelled.length && !state.knows_background) return "Now press G, and paint some background beside it.";
  return "Paint where the prediction is wrong. Strokes on both sides of an edge teach the most.";
}

async function open(key) {
  current = key;
  window.history.replaceState(null, "", `#${encodeURIComponent(key)}`);
  $("title").textContent = about.images.find((image) => image.key === fileOf(key)).name;
  $("prediction").removeAttribute("src");
  stage.show(null);
  render();
  const image = await ask(imagePath(key)).catch(report);
  if (!image || key !== current) return;
  [$("picture").src, $("paint").src, shownVersion] = [image.picture, image.paint, image.state.version];
  [$("pages").hidden, $("page").max, $("page-count").textContent] = [image.pages < 2, image.pages, image.pages];
  $("page").value = key.split("+")[1] ?? 1;
  stage.show(image);
  await predict();
  if (state.fine.finished) predictFinely();
}

async function predict() {
  const [key, request] = [current, ++latestRequest];
  if (!canPredict()) return $("prediction").removeAttribute("src");
  const answer = await ask(imagePath(key, "/prediction")).catch(report);
  if (answer && request === latestRequest && key === current) $("prediction").src = answer.picture;
}

// The server keeps the fine model's opinion, so only the first request for it is slow.
async function predictFinely() {
  await ask(imagePath(current, "/prediction?fine")).then(predict, report);
}

function edit(action, body = {}) {
  const name = body.edit ?? crypto.randomUUID();
  if (action !== "undo") (history[current] ??= []).push(name);
  sessionStorage.history = JSON.stringify(history);
  lastEdit = performance.now();
  outbox.add(current, action, { ...body, edit: name });
  render();
  return name;
}

async function answered(item, answer) {
  if (answer) update(answer.state);
  if (answer && item.key === current) await showLabels(answer);
  stage.unsaved = stage.unsaved.filter((stroke) => stroke.edit !== item.body.edit);
  render();
}

async function showLabels(answer) {
  [$("paint").src, shownVersion] = [answer.paint, answer.state.version];
  if (!outbox.length) predict();
  await $("paint").decode().catch(() => {});
}

function choose(number) {
  if (number >= state.classes.length) return;
  [tool, label] = number === BACKGROUND ? ["background", label] : ["brush", number];
}

function startNaming(number = null) {
  [renaming, $("name").value] = [number, number ? state.classes[number].name : ""];
  $("name").focus();
  render();
}

$("naming").onsubmit = async (event) => {
  event.preventDefault();
  if (!$("name").value.trim()) return $("name").focus();
  const fresh = await ask("classes", { name: $("name").value, label: renaming, key: current }).catch(report);
  if (!fresh) return;
  update(fresh);
  choose(renaming ?? state.classes.length - 1);
  startNaming();
  document.activeElement.blur();
};

function step(by) {
  const { listed } = thumbnails;
  const place = listed.findIndex((image) => image.key === fileOf(current));
  if (listed.length) open(listed.at((place + by) % listed.length).key);
}

async function save() {
  const fresh = await ask("save", {}).catch(report);
  awaitingModel = Boolean(fresh);
  if (fresh) update(fresh);
}

// Each button's key, and what it does.
const buttons = {
  brush: ["b", () => (tool = "brush")],
  background: ["g", () => (tool = "background")],
  eraser: ["e", () => (tool = "eraser")],
  pan: ["h", () => (tool = "pan")],
  undo: ["z", () => edit("undo", { edit: history[current].pop() })],
  overlay: ["o", () => stage.layers.classList.toggle("bare")],
  accept: ["a", () => edit("accept")],
  in: ["+", () => stage.zoom(1.4)],
  out: ["-", () => stage.zoom(1 / 1.4)],
  fit: ["f", () => stage.fit()],
  save: ["s", save],
};
const keys = {
  "=": buttons.in[1],
  "[": () => $("size").stepDown(2),
  "]": () => $("size").stepUp(2),
  " ": () => (holdingSpace = true),
  n: () => startNaming(),
  arrowleft: () => step(-1),
  arrowright: () => step(1),
  ...Object.fromEntries([...Array(10).keys()].map((number) => [number, () => choose(number)])),
};
for (const [id, [key, action]] of Object.entries(buttons)) {
  $(id).onclick = action;
  keys[key] = () => $(id).click();
}

document.onclick = $("size").oninput = render;
document.onkeydown = (event) => {
  const key = event.key.toLowerCase();
  if (key === "escape") {
    [renaming, $("name").value] = [null, ""];
    event.target.blur();
  } else if (event.target.matches("input:not([type=range])") || $("saved").open || !keys[key] || event.altKey) {
    return;
  } else if (!(event.ctrlKey || event.metaKey) || "zs".includes(key)) {
    event.preventDefault();
    keys[key]();
  }
  render();
};
window.onkeyup = window.onblur = (event) => {
  if (event.key === " " || event.type === "blur") holdingSpace = false;
  render();
};
stage.element.addEventListener("pointerdown", () => document.activeElement.blur());
$("page").onchange = () => {
  if ($("page").reportValidity()) open(fileOf(current) + ($("page").value > 1 ? `+${$("page").value}` : ""));
};

// Notices the fine fit's progress, and what other tabs have painted.
async function watch() {
  for (;; await sleep(700)) {
    try {
      update(await ask("state"));
      outbox.send();
      const key = current;
      if (state.version === shownVersion || outbox.length || stage.layers.hidden) continue;
      const answer = await ask(imagePath(key, "/paint"));
      if (key === current && answer.state.version >= shownVersion) await showLabels(answer);
    } catch (error) {
      report(error);
    }
  }
}

async function keepThumbnailsFresh() {
  for (;;) {
    const isQuiet = !stage.isBusy && !outbox.length && performance.now() - lastEdit > QUIET && !document.hidden;
    const version = canPredict() ? `${state.version} ${state.fine.finished}` : null;
    if (!isQuiet || !(await thumbnails.refreshOne(version))) await sleep(150);
  }
}

const wanted = decodeURIComponent(location.hash.slice(1));
const first = about.images.some((image) => image.key === fileOf(wanted)) ? wanted : thumbnails.images[0].key;
listClasses();
thumbnails.mark(state.labelled, fileOf(first));
thumbnails.arrange();
if (state.classes.length === 1) $("name").focus();
open(first);
watch();
keepThumbnailsFresh();
