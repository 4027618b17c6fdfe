// Sorting a table by a column, and expanding one that shows only its first rows.
"use strict";
{
  const { make, thousands, load } = holdsup;
  const MIN_ROWS_TO_SORT = 2;
  const FOLDED_ROWS = 25; // of the metrics, where there are at least twice as many
  const LEVELS = ["strong", "moderate", "mixed", "weak", "not-claimed", "unrated"];
  const collator = new Intl.Collator(undefined, { numeric: true });

  // What a cell is sorted by: a number, a text, or null if it is empty.
  function keyOf(cell) {
    if (!cell) return null;
    if ("value" in cell.dataset) return cell.dataset.value ? Number(cell.dataset.value) : null;
    const level = cell.querySelector(".strength-badge")?.title;
    if (level) return LEVELS.indexOf(level);
    const text = cell.textContent.trim().replace(/^[−–](?=\.?\d)/, "-");
    if (/^[-–—]?$/.test(text)) return null;
    const number = text.replace(/(?<=\d),(?=\d{3}(?!\d))/g, "").match(/^([-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?)(?:$|[\s%×±(])/i);
    return number ? Number(number[1]) : text;
  }

  // Numbers come before texts, and empty cells come last in both directions.
  function compare(a, b, sign) {
    if (a === null || b === null) return (a === null) - (b === null);
    if (typeof a !== typeof b) return typeof a === "number" ? -1 : 1;
    return sign * (typeof a === "number" ? (a > b) - (a < b) : collator.compare(a, b));
  }

  function sortedBy(rows, key, sign) {
    const keyed = rows.map((row) => [key(row), row]);
    return keyed.sort(([a], [b]) => compare(a, b, sign)).map(([, row]) => row);
  }

  // Give each heading a button that goes through ascending, descending and the first order. `sign` is 1, -1 and 0.
  function addSortButtons(table, sort) {
    const headings = [...table.tHead.rows[0].cells];
    for (const [column, heading] of headings.entries()) {
      heading.append(make("button", { className: "sort", ariaLabel: `Sort by ${heading.textContent}` }));
      heading.classList.add("sortable");
      heading.onclick = (event) => {
        if (event.target.closest("a")) return;
        const order = { ascending: "descending", descending: null, null: "ascending" }[heading.getAttribute("aria-sort")];
        for (const other of headings) other.removeAttribute("aria-sort");
        if (order) heading.setAttribute("aria-sort", order);
        sort(column, { ascending: 1, descending: -1, null: 0 }[order]);
      };
    }
  }

  // A table whose rows are all in the page.
  function setUpWholeTable(table) {
    const [body] = table.tBodies;
    const rows = [...body.rows];
    addSortButtons(table, (column, sign) => body.append(...(sign ? sortedBy(rows, (row) => keyOf(row.cells[column]), sign) : rows)));
    if (!table.matches(".metrics") || rows.length < 2 * FOLDED_ROWS || location.hash) return;
    const button = make("button", {}, `Show all ${thousands(rows.length)} metrics`);
    button.onclick = () => {
      table.classList.remove("folded");
      button.remove();
    };
    table.classList.add("folded");
    table.parentElement.nextElementSibling.prepend(button, " ");
  }

  // An entry's table, whose rows are loaded when they are wanted. table_rows.py writes them.
  function setUpStoredTable(table) {
    const total = Number(table.dataset.total);
    const note = table.closest("details").querySelector(".shown");

    async function show(column, sign) {
      const { columns, count } = await load(table.dataset.rows);
      const numbers = [...Array(count).keys()];
      const { texts, ranks } = columns[column];
      const makeCell = (cells, row) => make("td", { className: cells.ranks ? "right" : "" }, cells.texts[row]);
      const footer = make("span");
      note.replaceChildren(count < total ? `Only the first ${thousands(count)} of ${thousands(total)} rows can be shown and sorted here. ` : "", footer, " ");
      table.parentElement.classList.add("expanded");
      table.parentElement.scrollTop = 0;
      holdsup.showInBatches({
        rows: sign ? sortedBy(numbers, (row) => (ranks ? ranks[row] : texts[row] || null), sign) : numbers,
        makeRow: (row) => make("tr", {}, ...columns.map((cells) => makeCell(cells, row))),
        container: table.tBodies[0],
        footer,
      });
    }

    const showOrSayWhy = (column, sign) => show(column, sign).catch((error) => (note.textContent = `${error.message} `));
    addSortButtons(table, showOrSayWhy);
    if (total > table.tBodies[0].rows.length) note.append(make("button", { onclick: () => showOrSayWhy(0, 0) }, "Expand"), " ");
  }

  // A list has its filters in place of this, and a comparison's rows are of different kinds.
  for (const table of document.querySelectorAll("main table:not([data-list] *, .compared)")) {
    if (!table.tHead || table.tBodies[0]?.rows.length < MIN_ROWS_TO_SORT) continue;
    if (table.dataset.rows) setUpStoredTable(table);
    else setUpWholeTable(table);
  }
}
