const explorer = document.getElementById("explorer");

// A box opens in the next column, in place of what was open there. A second click closes it.
function toggle(box) {
  const panel = box.closest(".panel");
  const wasOpen = box.ariaExpanded === "true";
  while (panel.nextElementSibling.matches(".panel")) panel.nextElementSibling.remove();
  for (const other of panel.querySelectorAll("[data-opens]")) other.ariaExpanded = "false";
  if (wasOpen) return;
  box.ariaExpanded = "true";
  panel.after(document.getElementById(box.dataset.opens).content.cloneNode(true));

  // In a tall diagram, keep what opens level with the part of the page that is in view.
  const opened = panel.nextElementSibling;
  opened.style.paddingTop = `${14 + Math.max(0, -explorer.getBoundingClientRect().top)}px`;
  explorer.scrollLeft = explorer.scrollWidth;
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
