// The lists: inputs, tables, runs and rejects.
"use strict";

// How many of the newest are shown. One more is asked for, which tells whether there are older ones.
const listLengths = {runs: 10, rejects: 10};
const askNewest = (list, more = "") => askJson(`v1/${list}?limit=${listLengths[list] + 1}${more}`);

// A column is [field, class, a function that shows a value]; one that no row fills is left out.
function drawList(id, rows, keyOf, columns, ifNone = "None.") {
  const used = columns.filter(([field]) => rows.some(row => (row[field] ?? "") !== ""));
  const head = used.map(([field, kind = ""]) => element("th", {class: kind, "data-key": field}, field.replace("_", " ")));
  const cells = row => used.map(([field, kind = "", format = String]) =>
    element("td", {class: kind, "data-key": field}, (row[field] ?? null) === null ? "" : format(row[field])));
  const body = rows.map(row => element("tr", {"data-key": keyOf(row)}, cells(row)));
  show($(id), rows.length ? element("table", {}, element("tr", {}, head), body) : remark(ifNone));
}

function drawNewest(list, rows, keyOf, columns) {
  drawList(list, rows.slice(-listLengths[list]).reverse(), keyOf, columns);
  $(`older-${list}`).hidden = rows.length <= listLengths[list];
}

const countColumn = field => [field, "number", grouped];

function lagOf(input) {
  const lags = [[input.lag_bytes, bytes], [input.lag_messages, count => counted(count, "message")],
                [input.lag_seconds, count => counted(count, "second")]];
  return lags.filter(([count]) => count !== null).map(([count, format]) => format(count)).join(", ");
}

// Single files and partitions, which have only a position, are shown when they are in trouble.
function drawInputs(inputs) {
  const rows = inputs
    .map(input => ({...input, lag: lagOf(input), state: input.trouble !== null, log_held: input.held_bytes}))
    .filter(input => input.lag || input.trouble || input.log_held !== null);
  drawList("inputs", rows, row => row.input, [
    ["input", "name"], ["state", "", troubled => troubled ? badge("failed", "trouble") : badge("healthy", "reading")],
    ["lag", "number"], ["log_held", "number", bytes], ["trouble", "prose wide"],
  ], "None: the daemon only keeps the schedule.");
}

function drawTables(tables) {
  drawList("tables", tables, row => row.table, [
    ["table"], ["kind"], countColumn("rows"), countColumn("partitions"), ["last_event"], ["loaded_through"],
    ["stale_from", "", day => badge("stale", day)], ["sealed_through"], ["undeclared", "prose"]]);
}

function drawRuns(runs) {
  drawNewest("runs", runs, row => row.run, [
    ["run", "number"], ["command"], ["started"], ["seconds", "number", seconds => seconds.toFixed(1)],
    ["outcome", "", word => word === "failed" ? badge("failed", word) : word], ["day"],
    ...["stored", "rejected", "opened", "closed"].map(countColumn), ["detail", "prose"]]);
}

function drawRejects(rejects) {
  drawNewest("rejects", rejects, row => [row.run, row.origin, row.line].join(" "), [
    ["time"], ["reason", "prose wide"], ["origin", "name"], ["line", "number"], ["run", "number"]]);
}
