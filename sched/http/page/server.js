// Asking the daemon. A call fails with NeedsToken, with Refused if the daemon says why, and with any other Error if
// there was no answer from it.
"use strict";

const ANSWER_SECONDS = 6;

class NeedsToken extends Error {}
class Refused extends Error {}

// A header holds bytes, each written as one character. The daemon compares them with DW_TOKEN's, which are UTF-8.
function authorization() {
  const token = sessionStorage.getItem("token");
  return token ? {Authorization: "Bearer " + String.fromCharCode(...new TextEncoder().encode(token))} : {};
}

// Returns the body, which is JSON, and the daemon's warning. A stopped process still accepts connections, so only a
// time limit notices it.
async function ask(path, options = {}) {
  const signal = options.signal ?? AbortSignal.timeout(ANSWER_SECONDS * 1000);
  try {
    const response = await fetch(path, {headers: authorization(), ...options, signal});
    const text = await response.text();
    const isJson = response.headers.get("Content-Type") === "application/json";
    const error = isJson && !response.ok ? JSON.parse(text).error : null;
    if (isJson && response.ok) return {text, warning: response.headers.get("DW-Warning") ?? ""};
    if (typeof error === "string") throw response.status === 401 ? new NeedsToken(error) : new Refused(error);
    throw new Error(`a proxy or another server answered with HTTP ${response.status}`);
  } catch (error) {
    throw signal.reason?.name === "TimeoutError" ? new Error(`nothing came in ${ANSWER_SECONDS} seconds`) : error;
  }
}

const askJson = async path => JSON.parse((await ask(path)).text);

// Reads one row or an array of rows, each as a list of [name, text or null]. JSON.parse would change
// 1541815603606036481 and 16.20, put a column named "1" first, and drop one of two columns of one name.
function parseRows(text) {
  const rows = [], rowDepth = text.trimStart().startsWith("[") ? 2 : 1;
  let depth = 0, name = null, nameText, valueAt;
  for (const {0: token, index} of text.matchAll(/"[^"\\]*(?:\\.[^"\\]*)*"|[{}[\]:,]/g)) {
    if (token === "{" || token === "[") {
      if (++depth === rowDepth) rows.push([]);
    } else if (depth === rowDepth && token === ":") {
      [name, valueAt] = [JSON.parse(nameText), index + 1];
    } else if (depth === rowDepth && name !== null && (token === "," || token === "}")) {
      const value = text.slice(valueAt, index).trim();
      rows.at(-1).push([name, value === "null" || value.startsWith('"') ? JSON.parse(value) : value]);
      name = null;
    } else {
      nameText = token;
    }
    if (token === "}" || token === "]") depth--;
  }
  return rows;
}
