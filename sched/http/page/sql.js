// The box for a statement, which is there under `serve --sql`.
"use strict";

const ROWS_SHOWN = 500;
let running = null; // aborting it closes the connection, which makes the daemon stop the statement

function resultTable(rows) {
  const head = element("tr", {}, rows[0].map(([name]) => element("th", {}, name)));
  return element("table", {}, head, rows.slice(0, ROWS_SHOWN).map(cells =>
    element("tr", {}, cells.map(([, value]) => element("td", {}, valueOrNull(value))))));
}

async function runStatement() {
  running?.abort();
  const mine = running = new AbortController(), day = $("query-day").value.trim();
  let note, rows = [];
  $("stop").hidden = false;
  show($("query-note"), "Running…");
  try {
    const {text, warning} = await ask(`v1/query?${new URLSearchParams(day ? {as_of: day} : {})}`,
                                      {method: "POST", body: $("statement").value, signal: mine.signal});
    rows = parseRows(text);
    note = counted(rows.length, "row") + (rows.length > ROWS_SHOWN ? `; the first ${ROWS_SHOWN} are shown` : "") +
           (warning && `; ${warning}`);
  } catch (error) {
    note = mine.signal.aborted ? "Stopped." : error.message;
  }
  if (running !== mine) return;
  $("stop").hidden = true;
  show($("query-note"), note);
  show($("result"), rows.length ? resultTable(rows) : []);
}

$("query").onsubmit = event => {
  event.preventDefault();
  runStatement();
};
$("stop").onclick = () => running.abort();
$("statement").onkeydown = event => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) $("query").requestSubmit();
};
