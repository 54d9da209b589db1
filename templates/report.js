// Conveniences only: the page is complete without them.
const all = (selector, within = document) => [...within.querySelectorAll(selector)];

for (const button of all("[data-copy]")) {
  const label = button.textContent;
  button.hidden = false;
  button.addEventListener("click", async () => {
    const shown = button.previousElementSibling ?? button.parentNode.previousElementSibling;
    try {
      await navigator.clipboard.writeText(button.dataset.copy || shown.textContent);
      button.textContent = "Copied";
    } catch {
      getSelection().selectAllChildren(shown);
      button.textContent = "Selected";
    }
    setTimeout(() => (button.textContent = label), 1500);
  });
}

// Matches are marked where they stand, among the lines around them.
for (const search of all(".search")) {
  const [input, previous, next, count] = search.children;
  const log = search.nextElementSibling;
  const lines = all(":scope > * > :not(.stall, .skip)", log);
  let [found, at] = [[], 0];
  const step = (by) => {
    log.querySelector(".current")?.classList.remove("current");
    previous.disabled = next.disabled = !found.length;
    count.value = input.value && "No match";
    if (!found.length) return;
    at = (at + by + found.length) % found.length;
    found[at].classList.add("current");
    count.value = `Match ${at + 1} of ${found.length}`;
    log.scrollTop += found[at].getBoundingClientRect().top - log.getBoundingClientRect().top - log.clientHeight / 3;
  };
  search.hidden = false;
  log.scrollTop = log.scrollHeight;
  step(0);
  input.addEventListener("input", () => {
    const wanted = input.value.toLowerCase();
    log.classList.add("searched");
    at = 0;
    found = lines.filter((line) => line.classList.toggle("match", wanted !== "" && line.lastChild.textContent.toLowerCase().includes(wanted)));
    step(0);
  });
  input.addEventListener("keydown", (event) => event.key === "Enter" && step(event.shiftKey ? -1 : 1));
  previous.addEventListener("click", () => step(-1));
  next.addEventListener("click", () => step(1));
}

// Other files can be linked to, and a newer page can come, only where this one was written.
const { home, running } = document.body.dataset;
const folder = location.pathname.replace(/[^/]*$/, "").replace(/(%[\da-f]{2})+/gi, (bytes) => new URLSearchParams(`b=${bytes}`).get("b"));
if (home && folder.endsWith(home)) {
  for (const part of all("[data-at-home]")) part.hidden = false;
  for (const name of all("[data-file]")) {
    const link = Object.assign(document.createElement("a"), { href: name.dataset.file });
    link.append(...name.childNodes);
    name.append(link);
  }
  if (running !== undefined) {
    const folds = all("details").map((fold) => [fold.firstElementChild.textContent.replace(/\d/g, ""), fold]);
    const before = new Map(history.state);
    for (const [name, fold] of folds) fold.open = before.get(name) ?? fold.open;
    setInterval(() => {
      const inUse = !getSelection().isCollapsed || document.querySelector(".match, :popover-open");
      history.replaceState(folds.map(([name, fold]) => [name, fold.open]), "");
      if (!inUse) location.reload();
    }, 3000);
  }
}

for (const table of all(".from-end")) table.scrollLeft = table.scrollWidth;

// Show the time under the pointer.
for (const backdrop of all(".backdrop[data-seconds]")) {
  const cursor = backdrop.appendChild(document.createElement("u"));
  backdrop.parentNode.addEventListener("pointermove", (event) => {
    const box = backdrop.getBoundingClientRect();
    const share = Math.min(Math.max((event.clientX - box.left) / box.width, 0), 1);
    const s = share * backdrop.dataset.seconds;
    const two = (n) => String(Math.floor(n % 60)).padStart(2, "0");
    cursor.style.left = `${share * 100}%`;
    cursor.dataset.time = s < 120 ? `${s.toFixed(2)} s` : `${Math.floor(s / 3600)}:${two(s / 60)}:${two(s)}`;
  });
}

// A link to something folded away opens it.
function reveal() {
  const target = document.getElementById(location.hash.slice(1));
  for (let fold = target?.closest("details"); fold; fold = fold.parentNode.closest("details")) fold.open = true;
  target?.scrollIntoView();
}
addEventListener("hashchange", reveal);
reveal();

let opened = [];
addEventListener("beforeprint", () => (opened = all("details:not([open])")).forEach((fold) => (fold.open = true)));
addEventListener("afterprint", () => opened.forEach((fold) => (fold.open = false)));
