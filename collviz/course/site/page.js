// The page can be read without this. It opens a result once its question is answered, and fits tables to a phone.
for (const question of document.querySelectorAll(".question")) {
  question.addEventListener("click", (event) => {
    if (!event.target.closest("summary")) return;
    for (let next = question.nextElementSibling; next && !next.matches(".question"); next = next.nextElementSibling) {
      if (next.matches(".spoils-prediction")) next.open = true;
    }
  });
}

const tables = [...document.querySelectorAll("main table")].filter((table) => !table.closest(".cv-player"));
for (const table of tables) {
  const heads = [...table.querySelectorAll("thead th")].map((head) => head.textContent.trim());
  for (const cell of table.querySelectorAll("td")) cell.dataset.label = heads[cell.cellIndex] ?? "";
}

for (const picture of document.querySelectorAll("main img, main svg")) {
  if (picture.closest(".cv-player") || picture.parentElement.closest("svg")) continue;
  const frame = document.createElement("div");
  frame.className = "figure";
  frame.tabIndex = 0;
  picture.replaceWith(frame);
  frame.append(picture);
  frame.insertAdjacentHTML("beforebegin", '<p class="swipe">Swipe the figure to see all of it →</p>');
}

// A table that is too wide becomes a list, with each value beside its heading.
function fitTables() {
  for (const table of tables) {
    table.classList.remove("stacked");
    table.classList.toggle("stacked", table.offsetWidth > table.parentElement.clientWidth + 1);
  }
}
addEventListener("resize", fitTables);
addEventListener("toggle", fitTables, true);
fitTables();
