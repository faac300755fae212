// Runs inside the panel. While a spec has errors, its last diagram stays, dimmed.

const editor = acquireVsCodeApi();
const diagram = document.getElementById("diagram");
let shown = {};

window.addEventListener("message", ({ data }) => {
  document.getElementById("problem").textContent = data.problem ?? "";
  diagram.inert = !data.svg; // its lines may have moved
  if (data.svg || data.file !== shown.file) {
    shown = data;
    diagram.innerHTML = data.svg ?? ""; // the server has escaped the spec's text
  }
});

function open(event) {
  const box = event.target.closest("[data-opens]");
  if (box) editor.postMessage({ place: shown.places[box.dataset.opens] });
}

diagram.addEventListener("click", open);
diagram.addEventListener("keydown", (event) => {
  if (event.key === "Enter") open(event);
});

editor.postMessage({}); // ready for the first diagram
