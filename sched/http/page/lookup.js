// Looking up a key: its history, or its row as of a day or a time. The question is kept in the address, as
// #TABLE/KEY/KEY...?WHEN, so that it can be reloaded and passed on; each refresh asks it again.
"use strict";

const OPEN = "9999-99-99";

// The kinds that have keys, in the order of the menu, each with the columns that dwctl adds to its rows.
const ADDED_COLUMNS = {
  zipper: ["start_date", "end_date", "dt"], snapshot: ["dt"], sql: ["dt"], live: [], source: ["_op", "_time", "dt"]};

let kinds = new Map();   // of each table in the menu
let formFilled = false;  // from the address
let formTurn = 0, lookupTurn = 0; // an answer is dropped if a later question has been asked

const tablePath = (table, what) => `v1/tables/${encodeURIComponent(table)}/${what}`;

// ---- The question and the form ----

// Null if the address holds none.
function readQuestion() {
  const [path, when = ""] = location.hash.slice(1).split("?");
  const [table, ...key] = path.split("/").map(decodeURIComponent);
  return table ? {table, key, when: decodeURIComponent(when)} : null;
}

function writeQuestion() {
  const key = [...$("keys").querySelectorAll("input")].map(field => field.value);
  const when = $("when-field").hidden ? "" : $("when").value.trim();
  const path = [$("table").value, ...key].map(encodeURIComponent).join("/");
  history.pushState(null, "", `#${path}${when && "?" + encodeURIComponent(when)}`);
}

async function drawKeyFields(key) {
  const turn = ++formTurn, table = $("table").value;
  $("keys").replaceChildren();
  const columns = table ? await askJson(tablePath(table, "columns")) : [];
  if (turn !== formTurn) return;
  $("when-field").hidden = ["source", "live"].includes(kinds.get(table));
  $("keys").replaceChildren(...columns.filter(column => column.key).sort((a, b) => a.key - b.key).map((column, place) =>
    element("label", {}, column.column,
            element("input", {value: key[place] ?? "", placeholder: column.type, autocapitalize: "off"}))));
}

async function fillForm(question) {
  if (kinds.has(question?.table)) $("table").value = question.table;
  $("when").value = question?.when ?? "";
  await drawKeyFields(question?.key ?? []);
  formFilled = true;
}

function drawTableMenu(tables) {
  const keyed = Object.keys(ADDED_COLUMNS).flatMap(kind => tables.filter(row => row.kind === kind));
  const chosen = $("table").value;
  kinds = new Map(keyed.map(row => [row.table, row.kind]));
  show($("table"), keyed.map(row => element("option", {"data-key": row.table}, row.table)));
  if ($("table").value !== chosen) formFilled = false;
}

// ---- The answer ----

const periodText = ({start_date, end_date}) => `${start_date} – ${end_date === OPEN ? "now" : end_date}`;

// `period` is the days on which the row held, where that is known.
function titleOf(kind, row, period) {
  if (kind === "source") return `${row._time} · ${row._op}`;
  if (kind === "live") return "now";
  if (kind === "sql") return row.dt;
  if (kind === "zipper") return periodText(row);
  const partition = row.dt === OPEN ? "not finished" : `finished, in partition ${row.dt}`;
  return period ? `${periodText(period)} · ${partition}` : partition;
}

// Values that differ from those of the row before are marked.
function rowItem(kind, cells, before, period) {
  const columns = cells.filter(([name]) => !ADDED_COLUMNS[kind].includes(name)).map(([name, value]) => {
    const changed = before && before[name] !== value;
    const shown = changed ? element("mark", {title: "changed"}, valueOrNull(value)) : valueOrNull(value);
    return element("div", {}, element("dt", {}, name), element("dd", {}, shown));
  });
  const title = titleOf(kind, Object.fromEntries(cells), period);
  return element("li", {}, element("strong", {}, title), element("dl", {}, columns));
}

// A period that ends, with no other starting on the next day, was ended by a delete.
function deletionItems(period, next) {
  const day = period && period.end_date !== OPEN && addDays(period.end_date, 1);
  return day && day !== next?.start_date
    ? [element("li", {class: "deleted"}, element("strong", {}, `deleted on ${day}`))] : [];
}

async function askHistory(kind, table, query) {
  const [{text, warning}, factPeriods] = await Promise.all([
    ask(tablePath(table, `history?${query}`)), kind === "snapshot" ? askJson(tablePath(table, `periods?${query}`)) : []]);
  const rows = parseRows(text), objects = rows.map(cells => Object.fromEntries(cells));
  if (kind === "snapshot" && factPeriods.length !== rows.length)
    throw new Error("a load has just changed this key; the next refresh shows it");
  const periods = kind === "zipper" ? objects : factPeriods;
  return {warning, items: rows.flatMap((cells, i) => [rowItem(kind, cells, objects[i - 1], periods[i]),
                                                      ...deletionItems(periods[i], periods[i + 1])])};
}

// The key goes in parameters, since a browser takes the segments "." and ".." out of a path.
async function askQuestion({table, key, when}) {
  const kind = kinds.get(table), query = new URLSearchParams(key.map(column => ["key", column]));
  if (!kind) throw new Refused(`there is no table "${table}" with a key`);
  if (!when && kind !== "live") return askHistory(kind, table, query);
  if (when) query.append(/[ T:]/.test(when) ? "at" : "as_of", when);
  const {text, warning} = await ask(tablePath(table, `rows?${query}`));
  return {warning, items: [rowItem(kind, parseRows(text)[0])]};
}

async function drawLookup() {
  const turn = ++lookupTurn;
  let answer = {warning: "", items: []};
  try {
    const question = readQuestion();
    if (!formFilled) await fillForm(question);
    if (question) answer = await askQuestion(question);
  } catch (error) {
    answer.warning = error.message;
  }
  if (turn !== lookupTurn) return;
  show($("note"), answer.warning);
  show($("timeline"), answer.items);
}

$("lookup").onsubmit = event => {
  event.preventDefault();
  writeQuestion();
  drawLookup();
};
$("table").onchange = () => drawKeyFields([]).catch(error => show($("note"), error.message));
window.onhashchange = () => {
  formFilled = false;
  drawLookup();
};
