// The address says what is open: `#/layer3.0.conv1`. So links, Back and reload all work.

const explorer = document.getElementById("explorer");
const templates = [...document.querySelectorAll("template")];
const MOST_FOUND = 30;

const pathsOf = (template) => template.dataset.paths.split(" ").filter(Boolean);
const parentOf = (template) => document.getElementById(template.dataset.parent);

const byPath = new Map();
for (const template of templates) {
  for (const path of pathsOf(template)) if (!byPath.has(path)) byPath.set(path, template);
}

function addressOf(template) {
  if (!template) return "#/";
  return `#/${pathsOf(template).find((path) => byPath.get(path) === template) ?? template.id}`;
}

function templateAt(address) {
  if (!address.startsWith("#/")) {
    const inOverview = templates.filter((template) => !template.dataset.parent);
    return inOverview.find((template) => template.content.querySelector("svg")) ?? inOverview[0];
  }
  const path = address.slice(2);
  const exact = byPath.get(path) ?? templates.find((template) => template.id === path);
  // A block that is drawn open has no box of its own, so its first step stands for it.
  return exact ?? byPath.get([...byPath.keys()].find((other) => other.startsWith(`${path}.`)));
}

function openPanels(last) {
  const chain = [];
  for (let template = last; template; template = parentOf(template)) chain.unshift(template);
  let panel = explorer.firstElementChild;
  for (const template of [...chain, undefined]) {
    for (const box of panel.querySelectorAll("[data-opens]")) {
      box.ariaExpanded = String(box.dataset.opens === template?.id);
    }
    // A panel that is open already stays, so that the box in focus does too.
    if (!template || panel.nextElementSibling.dataset.of !== template.id) {
      while (panel.nextElementSibling.matches(".panel")) panel.nextElementSibling.remove();
      if (!template) break;
      panel.after(template.content.cloneNode(true));
      panel.nextElementSibling.dataset.of = template.id;
    }
    panel = panel.nextElementSibling;
  }
  return panel;
}

function reveal(panel) {
  if (getComputedStyle(explorer).flexDirection === "column") return panel.scrollIntoView();
  const box = panel.previousElementSibling.querySelector("[aria-expanded=true]");
  box.scrollIntoView({ block: "nearest", inline: "nearest" });
  // In a tall diagram, keep what opens level with the part of the page that is in view.
  const { top } = explorer.getBoundingClientRect();
  panel.style.paddingTop = `${14 + Math.max(0, -top)}px`;
  const title = panel.querySelector(".about");
  title.scrollIntoView({ block: "nearest", inline: "nearest" });
}

function followAddress() {
  const template = templateAt(location.hash);
  const panel = openPanels(template);
  const isUnknown = !template && location.hash.length > 2;
  document.getElementById("hint").textContent = isUnknown
    ? `There is no step ${location.hash.slice(2)} to show.`
    : "Click a box to open it.";
  if (isUnknown) document.getElementById("hint").scrollIntoView({ block: "nearest" });
  else if (template && location.hash) reveal(panel);
}

// A box opens in the next column, in place of what was open there. A second click closes it.
function toggle(box) {
  const template = document.getElementById(box.dataset.opens);
  const closes = box.ariaExpanded === "true" && location.hash;
  location.hash = addressOf(closes ? parentOf(template) : template);
  followAddress();
}

explorer.addEventListener("click", (event) => {
  const box = event.target.closest("[data-opens]");
  if (box) toggle(box);
});
explorer.addEventListener("keydown", (event) => {
  if (event.target.matches("[data-opens]") && ["Enter", " "].includes(event.key)) {
    event.preventDefault();
    toggle(event.target);
  }
});
addEventListener("hashchange", followAddress);
followAddress();

const search = document.getElementById("search");
const found = document.getElementById("found");

function* matches(query) {
  const words = query.toLowerCase().replace(/(?<=\d)x(?=\d)/g, "×").split(/[\s*]+/).filter(Boolean);
  if (byPath.has(query)) yield [query, byPath.get(query)];
  for (const template of words.length ? templates : []) {
    const fits = (path) => {
      const text = `${path} ${template.dataset.title}`.toLowerCase();
      return words.every((word) => text.includes(word));
    };
    const path = pathsOf(template).find(fits);
    if (path && path !== query) yield [path, template];
  }
}

search.addEventListener("input", () => {
  const all = [...matches(search.value.trim())];
  found.replaceChildren();
  for (const [path, template] of all.slice(0, MOST_FOUND)) {
    const link = Object.assign(document.createElement("a"), { href: `#/${path}`, textContent: path });
    found.appendChild(document.createElement("li")).append(link, ` ${template.dataset.title}`);
  }
  if (all.length > MOST_FOUND || (search.value.trim() && !all.length)) {
    const more = all.length ? `and ${all.length - MOST_FOUND} more` : "No layer matches.";
    found.appendChild(document.createElement("li")).append(more);
  }
});
search.addEventListener("keydown", (event) => {
  if (event.key === "Enter") found.querySelector("a")?.click();
});

const stages = document.querySelector("#stages tbody");

function showOpenRows() {
  let closedAt = Infinity;
  for (const row of stages.rows) {
    const depth = Number(row.dataset.depth);
    row.hidden = depth > closedAt;
    if (!row.hidden) closedAt = row.querySelector("[aria-expanded=false]") ? depth : Infinity;
  }
}

stages.addEventListener("click", (event) => {
  const button = event.target.closest("button");
  if (!button) return;
  button.ariaExpanded = String(button.ariaExpanded !== "true");
  showOpenRows();
});
showOpenRows();

document.getElementById("theme").addEventListener("click", () => {
  const style = document.documentElement.style;
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  style.colorScheme = (style.colorScheme || system) === "dark" ? "light" : "dark";
});
