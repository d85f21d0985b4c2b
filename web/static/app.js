// Takes a log, hands it to the worker, and has what comes back shown.
import { element, smallButton } from "./dom.js";
import examples from "./examples.js";
import * as fields from "./fields.js";
import * as result from "./result.js";

// A text box is slow with more than this, so of a longer paste it shows only the end.
const MOST_IN_BOX = 200_000;
const END_IN_BOX = 4_000;
const TYPING_PAUSE_MS = 200;

const box = element("text");
const INVITATION = element("about-text").textContent;
const NO_LOG = { files: [], text: "" };
const worker = new Worker("worker.js", { type: "module" });

// Its files, and the text for the box. If that text is not the whole log, `about` says what it is.
let log = NO_LOG;
let isPlanning = false;
// The last request, with a note for the status, the form that it answers, and whether to scroll to its report.
// A reply to any other is dropped.
let wanted = null;
let underWay = null;
let pause;
let isDraggedFromHere = false;

const count = (number) => number.toLocaleString("en");
const size = (bytes) => (bytes < 1e6 ? `${Math.ceil(bytes / 1e3)} kB` : `${(bytes / 1e6).toFixed(1)} MB`);
const bytesOf = (files) => files.reduce((sum, file) => sum + file.size, 0);
const nameOf = (files) => (files.length > 1 ? `${count(files.length)} files` : files[0].name.replace(/^log$/, "the log"));

function ofText(text, name = "log") {
  const files = [new File([text], name)];
  if (text.length <= MOST_IN_BOX) return { files, text };
  const lines = count(text.trimEnd().split("\n").length);
  const about = `All of your paste is read (${size(files[0].size)}, to line ${lines}). The box shows only its end`;
  return { files, text: text.slice(-END_IN_BOX), about };
}

function ofFiles(chosen) {
  // Evidence is known by its file's name, and ranks' folders often hold files of one name.
  const names = new Set();
  const files = [...chosen].map((file) => {
    let name = file.name;
    for (let copy = 2; names.has(name); copy++) name = `${file.name} (${copy})`;
    names.add(name);
    return new File([file], name);
  });
  const text = files.map((file) => `${file.name}, ${size(file.size)}`).join("\n");
  return { files, text, about: `${nameOf(files)}, ${size(bytesOf(files))}. Paste or drop another log to replace it` };
}

function say(text, isProblem = false) {
  element("status").textContent = text;
  element("status").classList.toggle("problem", isProblem);
  element("progress").hidden = true;
}

function giveUp(text, isProblem) {
  wanted = null;
  result.remove();
  say(text, isProblem);
}

function diagnose(request = {}) {
  clearTimeout(pause);
  fields.list(diagnose);
  if (!log.files.length && !isPlanning) return giveUp("");
  if (log.files.length && !bytesOf(log.files)) {
    return giveUp(`${log.files[0].name} is empty. Most errors go to stderr: save that too, with 2>&1.`, true);
  }
  wanted = request;
  result.outdate();
  say(isPlanning ? "Working it out…" : `Reading ${nameOf(log.files)}…`);
  if (!underWay) send();
}

function send() {
  underWay = wanted;
  worker.postMessage({ files: log.files, fields: fields.read() });
}

function afterTyping() {
  wanted = null;
  result.outdate();
  clearTimeout(pause);
  pause = setTimeout(diagnose, TYPING_PAUSE_MS);
}

function hold(next) {
  log = next;
  isPlanning = false;
  result.remove();
  Object.assign(box, { value: next.text, readOnly: Boolean(next.about) });
  box.scrollTo(0, box.scrollHeight);
  element("about-text").textContent = next.about ?? INVITATION;
  element("join").hidden = true;
}

// What was told of the last job goes with it. What was typed before there was any log is for this one.
function replace(next) {
  const [last, told] = [log, fields.read()];
  const notes = last.files.length ? ["It replaced the last log."] : [];
  if ((last.files.length || isPlanning) && !fields.areEmpty()) {
    fields.write({});
    notes.push("The fields were cleared.");
  }
  hold(next);
  element("join").hidden = Boolean(!last.files.length || last.isExample || next.isExample);
  element("join").onclick = () => {
    fields.write(told);
    hold(ofFiles([...last.files, ...next.files]));
    diagnose({ reveals: true });
  };
  diagnose({ note: notes.join(" "), reveals: true });
}

function clear() {
  fields.write({});
  hold(NO_LOG);
  diagnose();
}

function takeBack({ field, setting }) {
  fields.forget(field, setting);
  diagnose();
}

function receive(view, { note = "", form, before, reveals }) {
  if (view.problem && !form) return giveUp(view.problem, true);
  say(isPlanning ? "For a job that has not run." : `Read ${nameOf(log.files)}. ${note}`.trim());
  if (view.problem) {
    fields.write(before);
    fields.list(diagnose);
    return result.refuseAnswer(form, view.problem);
  }
  result.show(view, takeBack);
  if (form) element("report").focus({ preventScroll: true });
  if (reveals) result.reveal();
}

worker.onmessage = ({ data }) => {
  if ("bytesRead" in data) {
    const value = data.bytesRead / bytesOf(log.files);
    if (underWay === wanted && value > 0 && value < 1) Object.assign(element("progress"), { hidden: false, value });
    return;
  }
  const answered = underWay;
  underWay = null;
  if (answered === wanted) receive(data, answered);
  else if (wanted) send();
};
worker.onerror = () => giveUp("The page could not load its core. Serve it over HTTP, in a current browser.", true);

box.onbeforeinput = (event) => {
  // A phone's keyboard pastes by typing many lines at once.
  if (event.data?.trim().includes("\n")) {
    event.preventDefault();
    replace(ofText(event.data));
  } else if (event.data && box.value && box.selectionEnd - box.selectionStart === box.value.length) {
    fields.write({});
  }
};
box.oninput = () => {
  if (isPlanning || !box.value) fields.write({});
  isPlanning = false;
  log = box.value ? { files: [new File([box.value], "log")], text: box.value } : NO_LOG;
  element("join").hidden = true;
  afterTyping();
};

function take(event, transfer) {
  const text = transfer.getData("text");
  event.preventDefault();
  if (transfer.files.length && (event.type === "drop" || !text)) replace(ofFiles(transfer.files));
  else if (text.trim()) replace(ofText(text));
}

document.onpaste = (event) => {
  if (!event.target.matches("input")) take(event, event.clipboardData);
};
document.ondragstart = () => (isDraggedFromHere = true);
document.ondragend = () => (isDraggedFromHere = false);
document.ondragover = (event) => event.preventDefault();
document.ondrop = (event) => {
  const isForAField = event.target.matches("input") && !event.dataTransfer.files.length;
  if (!isDraggedFromHere && !isForAField) take(event, event.dataTransfer);
};

element("choose").onclick = () => element("files").click();
element("files").onchange = ({ target }) => {
  if (target.files.length) replace(ofFiles(target.files));
  target.value = "";
};
element("fit").onclick = () => {
  hold(NO_LOG);
  isPlanning = true;
  diagnose({ reveals: true });
};
element("clear").onclick = () => {
  clear();
  box.focus();
};
element("fields").oninput = afterTyping;
element("report").onsubmit = (event) => {
  const [form, before] = [event.target, fields.read()];
  const { field, setting } = form.dataset;
  const typed = form.querySelector("input")?.value.trim();
  const lacksItsName = setting && typed !== undefined && !typed.includes("=");
  event.preventDefault();
  fields.tell(field, lacksItsName ? `${setting}=${typed.replaceAll(" ", "")}` : (typed ?? event.submitter.value));
  diagnose({ form, before, reveals: true });
};
for (const { title, name, text } of examples) {
  const show = () => {
    // Nothing that was typed is true of an example.
    if (!log.files.length) fields.write({});
    replace({ ...ofText(text, name), isExample: true });
  };
  element("examples").append(smallButton(title, show));
}
