// Sorting and filtering of the report's tables.
(() => {
  "use strict";

  // Tablesort wants comparisons that put the greater first.
  const collator = new Intl.Collator("en", { numeric: true });
  const byName = (a, b) => collator.compare(b, a);
  const byNumber = (a, b) => (isNaN(a) || isNaN(b) ? byName(a, b) : (+b > +a) - (+b < +a));
  Tablesort.extend("name", () => false, byName);
  Tablesort.extend("number", () => false, byNumber);

  for (const section of document.querySelectorAll(".tabular")) {
    const table = section.querySelector("table");
    const rows = [...table.tBodies[0].rows];
    new Tablesort(table);
    table.addEventListener("afterSort", () => table.parentElement.scrollTo({ top: 0 }));

    section.querySelector("input")?.addEventListener("input", (event) => {
      const wanted = event.target.value.trim().toLowerCase();
      const matches = (cell) => cell.textContent.toLowerCase().includes(wanted);
      const names = (row) => (row.querySelector(".name") ? row.querySelectorAll(".name") : row.cells);
      for (const row of rows) row.hidden = ![...names(row)].some(matches);
      const count = rows.filter((row) => !row.hidden).length;
      section.querySelector("output").value = wanted ? `${count} of ${rows.length} rows` : "";
    });
  }
})();
