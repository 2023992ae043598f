// A row is [comparison index, name, symbol, ...statistics]. A heading's data-column is an index into it.
const { titles, rows } = JSON.parse(document.getElementById("results").textContent);
const [query, comparison, counter, table] = ["query", "comparison", "count", "all"].map(id => document.getElementById(id));
const MAX_ROWS = 200;
let sortColumn = null, sortSign = 1;

function renderTable() {
  const terms = query.value.toLowerCase().split(/[\s,]+/).filter(Boolean);
  const isMatch = row => terms.some(term => `${row[1]} ${row[2]}`.toLowerCase().includes(term));
  const matches = rows.filter(row => row[0] === comparison.selectedIndex && (!terms.length || isMatch(row)));
  if (sortColumn) {
    matches.sort(({ [sortColumn]: a }, { [sortColumn]: b }) => (a === null) - (b === null) || sortSign * ((a > b) - (a < b)));
  }
  counter.textContent = matches.length > MAX_ROWS ? `The first ${MAX_ROWS} of ${matches.length} rows` : `Rows: ${matches.length}`;
  table.tBodies[0].replaceChildren();
  for (const row of matches.slice(0, MAX_ROWS)) {
    const tableRow = table.tBodies[0].insertRow();
    for (const heading of table.tHead.rows[0].cells) {
      const value = row[heading.dataset.column], cell = tableRow.insertCell();
      const needsExponent = typeof value === "number" && value > 0 && value < 0.001;
      cell.textContent = needsExponent ? value.toExponential(1) : value ?? "–";
      cell.className = heading.className;
    }
  }
}

for (const heading of table.tHead.rows[0].cells) {
  heading.addEventListener("click", () => {
    sortSign = sortColumn === heading.dataset.column ? -sortSign : 1;
    sortColumn = heading.dataset.column;
    renderTable();
  });
}
comparison.append(...titles.map(title => new Option(title)));
query.addEventListener("input", renderTable);
comparison.addEventListener("change", renderTable);
renderTable();
