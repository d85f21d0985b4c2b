const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const search = document.getElementById("search");
const shown = document.getElementById("shown");
const groups = all(".group").map((group) => ({
  group,
  count: group.querySelector(".matches"),
  text: group.firstElementChild.textContent.toLowerCase(),
  jobs: all(":scope > .job", group).map((job) => [job, job.firstElementChild.textContent.toLowerCase()]),
}));
let cause = "";

function filter() {
  const words = search.value.toLowerCase().split(/\s+/).filter(Boolean);
  let total = 0;
  for (const { group, count, text, jobs } of groups) {
    const isOfCause = !cause || group.dataset.cause === cause;
    const own = words.filter((word) => !text.includes(word));
    let matches = 0;
    for (const [job, line] of jobs) {
      const isMatch = own.every((word) => line.includes(word));
      job.toggleAttribute("hidden", !isMatch);
      matches += isMatch && isOfCause;
    }
    group.hidden = !matches;
    count.textContent = matches < jobs.length ? `${matches} of ` : "";
    // A job that was searched for by its own words is shown, unless there are too many to read.
    if (own.length && matches && matches <= 20) group.open = true;
    total += matches;
  }
  for (const link of all("a[data-cause]")) link.setAttribute("aria-current", link.dataset.cause === cause);
  shown.hidden = !cause && !words.length;
  shown.firstElementChild.textContent = `${total.toLocaleString("en")} shown${cause ? `, of ${cause}` : ""}.`;
}

function showAll() {
  cause = search.value = "";
  filter();
}

function openLinkedJob() {
  const job = document.getElementById(location.hash.slice(1))?.closest(".job");
  if (!job) return;
  if (job.closest("[hidden]")) showAll();
  job.open = job.parentElement.open = true;
  job.scrollIntoView();
}

async function unpack({ target }) {
  if (!target.dataset.at) return;
  const [pack, item] = target.dataset.at.split(" ");
  delete target.dataset.at;
  const base64 = all("template")[pack].dataset.pack;
  const gzip = new Blob([Uint8Array.from(atob(base64), (letter) => letter.charCodeAt(0))]);
  const reports = await new Response(gzip.stream().pipeThrough(new DecompressionStream("gzip"))).json();
  target.lastElementChild.innerHTML = reports[item];
}

document.querySelector(".causes").addEventListener("click", (event) => {
  const link = event.target.closest("tr")?.querySelector("a");
  if (!link) return;
  event.preventDefault();
  cause = cause === link.dataset.cause ? "" : link.dataset.cause;
  filter();
});
search.addEventListener("input", filter);
shown.lastElementChild.addEventListener("click", showAll);
document.addEventListener("toggle", unpack, true);
addEventListener("hashchange", openLinkedJob);
search.hidden = false;
openLinkedJob();
