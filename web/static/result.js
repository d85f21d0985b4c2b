// Shows what the core made of a log. The core has escaped all of the log's text.
import { element, make, smallButton } from "./dom.js";

const sign = make("span", { id: "copied", role: "status" });
let marks = [];
let markShown = 0;

async function copy(button, text) {
  sign.textContent = "";
  button.after(sign);
  const isCopied = await navigator.clipboard?.writeText(text).then(() => true, () => false);
  sign.className = isCopied ? "" : "problem";
  sign.textContent = isCopied ? "✓ Copied" : "The browser refused to copy. Select the text, and copy it yourself.";
}

function goToMark(index) {
  const [log, mark] = [element("log"), marks[index]];
  markShown = index;
  element("place").textContent = `Marked line ${index + 1} of ${marks.length}`;
  element("earlier").disabled = index === 0;
  element("later").disabled = index === marks.length - 1;
  mark.closest("details").open = true;
  // In the middle, unless it is so tall that its start would be under the file's name.
  const above = Math.max((log.clientHeight - mark.offsetHeight) / 2, mark.parentNode.firstChild.offsetHeight);
  log.scrollTop = mark.offsetTop - above;
}

function showLog(html) {
  element("log").innerHTML = html;
  element("pane").hidden = !html;
  marks = [...element("log").querySelectorAll(".evidence")];
  element("steps").hidden = marks.length < 2;
  if (marks.length) return goToMark(Math.max(0, marks.findIndex((mark) => mark.matches(".failure"))));
  // With nothing marked, the end of a log says most.
  element("log").querySelectorAll("[open]").forEach((file) => {
    element("log").scrollTop = file.offsetTop + file.offsetHeight - element("log").clientHeight;
  });
}

// `takeBack` is given a conflict whose field is to be emptied.
export function show(view, takeBack) {
  sign.remove();
  Object.assign(element("result"), { hidden: false, inert: false });
  element("report").innerHTML = view.report;
  // An answer is quicker than reading the branches that it chooses between, so the question comes first.
  for (const form of element("report").querySelectorAll("h3 + .ask")) {
    form.previousElementSibling.remove();
    form.parentNode.querySelector(".context").after(form);
  }
  for (const line of element("report").querySelectorAll("pre.paste")) {
    if (/^#.*$/.test(line.textContent)) continue;
    const row = make("div", { className: "row" });
    row.append(smallButton("Copy this fix", ({ target }) => copy(target, line.textContent)));
    line.after(row);
  }
  const warnings = view.conflicts.map((conflict) => {
    const warning = make("p", { textContent: `${conflict.text} ` });
    warning.append(smallButton("Go by the log", () => takeBack(conflict)));
    return warning;
  });
  element("conflicts").replaceChildren(...warnings);
  element("copies").hidden = !view.json;
  element("copy-markdown").onclick = ({ target }) => copy(target, view.markdown);
  element("copy-json").onclick = ({ target }) => copy(target, view.json);
  showLog(view.log);
}

// It stays in its place until the next one comes, and cannot be selected or copied.
export function outdate() {
  element("result").inert = true;
}

export function remove() {
  element("result").hidden = true;
  for (const id of ["conflicts", "report", "log"]) element(id).replaceChildren();
}

export function refuseAnswer(form, why) {
  element("result").inert = false;
  form.querySelector(".problem")?.remove();
  form.append(make("div", { className: "problem", role: "alert", textContent: why }));
  form.querySelector("input, button").focus();
}

// Scrolls only if the start of the report is out of sight.
export function reveal() {
  const { top } = element("result").getBoundingClientRect();
  if (top < 0 || top > innerHeight * 0.7) element("state").scrollIntoView();
}

element("earlier").onclick = () => goToMark(markShown - 1);
element("later").onclick = () => goToMark(markShown + 1);
