// The refresh, the health that it shows, and the token. The page is green only while the last refresh went well.
"use strict";

const REFRESH_MS = 5000;
let refreshTimer = 0, refreshTurn = 0, lastAnswer = null;

async function askAll() {
  const [daemon, tables, inputs, reads, runs, rejects] = await Promise.all([
    ...["daemon", "status", "inputs", "reads"].map(name => askJson(`v1/${name}`)),
    askNewest("runs"), askNewest("rejects", "&times")]);
  return {daemon, tables, inputs, reads, runs, rejects, days: await askCalendar(daemon.today, tables)};
}

function drawHealth(word, troubles) {
  document.title = word === "healthy" ? "dwctl" : `dwctl: ${word}`;
  show($("health"), badge(word === "healthy" ? "healthy" : "failed", word));
  show($("troubles"), troubles.map(trouble => element("li", {}, trouble)));
  $("troubles").hidden = !troubles.length;
}

function drawAll({daemon, tables, inputs, reads, runs, rejects, days}) {
  // The daemon lists each overdue table first, and what may have caused that, such as a stopped input, last.
  drawHealth(daemon.troubles.length ? "needs attention" : "healthy", [...daemon.troubles].reverse());
  show($("summary"), daemon.troubles.length > 1 ? `${counted(daemon.troubles.length, "trouble")} · ` : "",
       `${bytes(daemon.store_size_bytes ?? 0)} stored · ${bytes(daemon.disk_free_bytes ?? 0)} free`);
  drawInputs(inputs);
  drawCalendar(days, daemon);
  drawEvents(days);
  drawTables(tables);
  drawGraph(tables, reads);
  drawTableMenu(tables);
  drawRuns(runs);
  drawRejects(rejects);
  $("sql").hidden = !daemon.sql;
}

// The time is the browser's own.
function drawFailure(error) {
  const since = lastAnswer ? ` The last answer came at ${lastAnswer.toLocaleString("sv")}, and is shown below.` : "";
  if (error instanceof NeedsToken) drawHealth(sessionStorage.getItem("token") ? "wrong token" : "locked", []);
  else if (error instanceof Refused) drawHealth("needs attention", [`${error.message}.${since}`]);
  else drawHealth("no answer", [`The daemon does not answer: ${error.message}.${since}`]);
}

async function refresh() {
  clearTimeout(refreshTimer);
  const turn = ++refreshTurn;
  const [answers, error] = await askAll().then(all => [all, null], failure => [null, failure]);
  if (turn !== refreshTurn) return;
  const locked = error instanceof NeedsToken;
  if (!locked) refreshTimer = setTimeout(refresh, REFRESH_MS);
  if (error) {
    drawFailure(error);
  } else {
    lastAnswer = new Date();
    drawAll(answers);
  }
  $("login").hidden = !locked;
  document.querySelector("main").hidden = locked || !lastAnswer;
  document.querySelector("main").classList.toggle("outdated", Boolean(error));
  if (!error) await drawLookup();
}

$("login").onsubmit = event => {
  event.preventDefault();
  sessionStorage.setItem("token", $("token").value.trim());
  $("token").value = "";
  refresh();
};
$("earlier").onclick = () => { weeksBack += WEEKS; refresh(); };
$("later").onclick = () => { weeksBack -= WEEKS; refresh(); };
for (const list of Object.keys(listLengths)) $(`older-${list}`).onclick = () => { listLengths[list] *= 5; refresh(); };
document.onvisibilitychange = () => { if (!document.hidden) refresh(); }; // timers crawl in a hidden tab
refresh();
