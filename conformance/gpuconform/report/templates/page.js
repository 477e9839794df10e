"use strict";
const form = document.getElementById("filters");
const rows = [...document.querySelectorAll("tr[data-verdict]")];

function filter() {
  const chosen = new FormData(form);
  const words = chosen.get("words").toLowerCase().split(/\s+/);
  for (const row of rows) {
    const text = `${row.dataset.feature} ${row.textContent}`.toLowerCase();
    row.hidden = !(
      chosen.getAll("verdict").includes(row.dataset.verdict) &&
      ["all", row.dataset.area].includes(chosen.get("area")) &&
      ["all", row.dataset.level].includes(chosen.get("level")) &&
      words.every((word) => text.includes(word))
    );
  }
  const shown = rows.filter((row) => !row.hidden);
  for (const group of document.querySelectorAll("[data-group]")) {
    group.hidden = !shown.some((row) => group.contains(row));
  }
  for (const story of document.querySelectorAll("article")) {
    story.hidden = !shown.some((row) => row.dataset.story === story.id);
  }
  document.getElementById("stories")?.toggleAttribute("hidden", !shown.some((row) => row.dataset.story));
  document.getElementById("shown").textContent = `${shown.length} of ${rows.length} shown`;
}

form.hidden = false;
form.addEventListener("input", filter);
form.addEventListener("submit", (event) => event.preventDefault());
document.addEventListener("click", (event) => {
  const link = event.target.closest("a[href^='#']");
  if (link && document.getElementById(link.hash.slice(1))?.closest("[hidden]")) {
    form.reset();
    filter();
  }
});
filter();
