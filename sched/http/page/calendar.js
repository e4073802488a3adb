// The calendar of loads, and the chart of events beside it. A day is the text YYYY-MM-DD.
"use strict";

const WEEKS = 5, DAY_MS = 86400000;
const SIGNS = {loaded: "✓", stale: "~", failed: "✕", due: "…"};
let weeksBack = 0;

const addDays = (day, count) => new Date(Date.parse(day) + count * DAY_MS).toISOString().slice(0, 10);
const dayFormat = parts => new Intl.DateTimeFormat("en", {timeZone: "UTC", ...parts});
const dayName = (day, parts) => dayFormat(parts).format(new Date(day));

// Whole weeks up to today, or up to the last events if those would not be among them.
function askCalendar(today, tables) {
  const newest = tables.map(row => row.last_event?.slice(0, 10)).filter(Boolean).sort().at(-1);
  const anchor = newest < addDays(today, -7 * (WEEKS - 1)) ? newest : today;
  const sunday = addDays(anchor, (7 - new Date(anchor).getUTCDay()) % 7 - 7 * weeksBack);
  return askJson(`v1/calendar?through=${sunday}&days=${7 * WEEKS}`);
}

function drawCalendar(days, daemon) {
  const [first, last] = [days[0], days.at(-1)].map(({day}) => new Date(day));
  show($("months"), dayFormat({month: "short", year: "numeric"}).formatRange(first, last));
  const weekdays = days.slice(0, 7).map(({day}) => element("span", {class: "soft"}, dayName(day, {weekday: "short"})));
  show($("calendar"), weekdays, days.map(({day, state, next}, place) => {
    const shown = next && daemon.load_failed ? "failed" : state ?? "";
    const month = place === 0 || day.endsWith("-01") ? {month: "short"} : {};
    const classes = (shown || "soft") + (day === daemon.today ? " today" : "");
    return element("time", {datetime: day, title: `${day} ${shown}`, class: classes},
                   `${dayName(day, {day: "numeric", ...month})} ${SIGNS[shown] ?? ""}`);
  }));
}

function drawEvents(days) {
  const peak = days.reduce((most, day) => day.events > most.events ? day : most);
  show($("peak"), peak.events ? `The most: ${grouped(peak.events)}, on ${peak.day}`
                              : "The sources hold no events of these days.");
  show($("events"), days.map(({day, events}) => element("div", {
    title: `${day}: ${grouped(events)}`, style: `height: ${events ? Math.max(1, 100 * events / peak.events) : 0}%`})));
  show($("range"), element("span", {}, days[0].day), element("span", {}, days.at(-1).day));
}
