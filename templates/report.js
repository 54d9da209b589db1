// Conveniences only: the page is complete without them.
const all = (selector, within = document) => [...within.querySelectorAll(selector)];

for (const button of all("[data-copy]")) {
  button.hidden = false;
  button.addEventListener("click", async () => {
    const code = button.previousElementSibling;
    try {
      await navigator.clipboard.writeText(code.textContent);
      button.textContent = "Copied";
    } catch {
      getSelection().selectAllChildren(code);
      button.textContent = "Selected";
    }
    setTimeout(() => (button.textContent = "Copy"), 1500);
  });
}

for (const search of all(".search")) {
  const [input, count] = search.children;
  const log = search.nextElementSibling;
  const lines = all(":scope > * > :not(.stall, .skip)", log);
  search.hidden = false;
  log.scrollTop = log.scrollHeight;
  input.addEventListener("input", () => {
    const wanted = input.value.toLowerCase();
    let found = 0;
    log.classList.toggle("filtered", wanted !== "");
    for (const line of lines) {
      line.hidden = !line.lastChild.textContent.toLowerCase().includes(wanted);
      found += !line.hidden;
    }
    count.value = wanted ? `${found} of ${lines.length} lines` : "";
  });
}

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
