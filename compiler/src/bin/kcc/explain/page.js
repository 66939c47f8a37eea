"use strict";
const all = (selector, within = document) => within.querySelectorAll(selector);
const select = document.querySelector("select");
const main = document.querySelector("main");

// Shows one entry point, and tints the source lines that have code in it.
function show() {
  for (const part of all("[data-entry]")) part.hidden = +part.dataset.entry !== select.selectedIndex;
  const code = all("[data-entry]:not([hidden]) > [data-at]");
  const places = new Set(Array.from(code, (line) => line.dataset.at));
  for (const line of [...code, ...all("#source [data-at]")]) {
    line.classList.toggle("linked", places.has(line.dataset.at));
    line.style.setProperty("--hue", (line.dataset.at.split(":")[1] * 137.5) % 360);
  }
}

// Gives a class to all that comes from the same source line as `target`, and takes it from the rest.
function mark(name, target) {
  for (const line of all(`.${name}`)) line.classList.remove(name);
  const place = target.closest(".linked")?.dataset.at;
  for (const line of all(`[data-at="${place}"]`)) line.classList.add(name);
}

// Scrolls to the first line with a class, in each column but the one that holds `except`.
function reveal(name, except) {
  for (const pane of all("section")) {
    const first = pane.querySelector(`div:not([hidden]) > .${name}`);
    if (first && !pane.contains(except)) pane.scrollTop = first.offsetTop - pane.clientHeight / 4;
  }
}

// A source line with no code in this entry point leads to the first that has some.
function follow(target) {
  const place = target.closest("[data-at]:not(.linked)")?.dataset.at;
  const code = document.querySelector(`[data-entry] > [data-at="${place}"]`);
  if (!code) return;
  select.selectedIndex = +code.parentNode.dataset.entry;
  show();
}

select.addEventListener("change", () => {
  show();
  mark("chosen", main);
  reveal("linked", null);
});
main.addEventListener("mouseover", (event) => mark("pointed", event.target));
main.addEventListener("click", (event) => {
  follow(event.target);
  mark("chosen", event.target);
  reveal("chosen", event.target);
});
show();
reveal("linked", null);
