// What the reader has told of the job. The fields hold it, whether it was typed there or given as an answer.
import { element, make, smallButton } from "./dom.js";

const all = [...element("fields").elements];
const LISTS = ["settings", "tried"];

const items = (field) => field.value.replace(/\s*=\s*/g, "=").split(/[,;]*(?:\s+|$)/).filter(Boolean);
const nameOf = (item) => item.split("=")[0];

export const read = () => Object.fromEntries(all.map((field) => [field.id, field.value]));

export const areEmpty = () => all.every((field) => !field.value.trim());

export function write(values) {
  for (const field of all) field.value = values[field.id] ?? "";
}

// Of a list, only the item with that name.
export function forget(id, name) {
  const field = element(id);
  field.value = name ? items(field).filter((item) => nameOf(item) !== name).join(" ") : "";
}

export function tell(id, answer) {
  forget(id, LISTS.includes(id) && nameOf(answer));
  element(id).value = `${element(id).value} ${answer}`.trim();
}

// The fields may be folded away, so all that they hold also stands above the report.
export function list(onChange) {
  const chips = all.flatMap((field) => {
    const isList = LISTS.includes(field.id);
    return (isList ? items(field) : [field.value.trim()].filter(Boolean)).map((item) => {
      const label = `${field.previousElementSibling.textContent}: ${item}`;
      const chip = smallButton(label, () => {
        forget(field.id, isList && nameOf(item));
        onChange();
      });
      chip.ariaLabel = chip.title = `Take back ${label}`;
      return chip;
    });
  });
  const heading = chips.length ? [make("span", { className: "context", textContent: "You gave" })] : [];
  element("told").replaceChildren(...heading, ...chips);
}
