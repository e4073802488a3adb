// Making and changing elements. Data reaches the page only through `element` and `show`, as text nodes and attribute
// values, and never as markup.
"use strict";

const $ = id => document.getElementById(id);

// Control characters, and those that turn the direction of the text after them, are spelt out.
const INVISIBLE = /[\0-\x08\x0b-\x1f\x7f-\x9f\u061c\u200e\u200f\u202a-\u202e\u2066-\u2069]/g;
const visible = text =>
  String(text).replace(INVISIBLE, character => "\\u" + character.charCodeAt(0).toString(16).padStart(4, "0"));

const nodeOf = child => child instanceof Node ? child : document.createTextNode(visible(child));

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  for (const child of children.flat()) node.append(nodeOf(child));
  return node;
}

// A child is a node, a text, or an array of them.
const element = (tag, attributes, ...children) => fill(document.createElement(tag), attributes, children);
const shape = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

// Makes `parent` hold these children, and touches only what differs, so that a selection, the focus and a scroll
// position outlive a refresh. An old child stands for the new one with its tag and its `data-key`, or else its place.
function show(parent, ...children) {
  const keyOf = (node, place) => `${node.nodeName} ${node.dataset?.key ?? `#${place}`}`;
  const old = new Map([...parent.childNodes].map((node, place) => [keyOf(node, place), node]));
  const nodes = children.flat().map(nodeOf).map((fresh, place) => {
    const key = keyOf(fresh, place), kept = old.get(key);
    old.delete(key);
    return kept ? update(kept, fresh) : fresh;
  });
  const wanted = new Set(nodes);
  for (const node of [...parent.childNodes]) if (!wanted.has(node)) node.remove();
  let next = parent.firstChild;
  for (const node of nodes) {
    if (node === next) next = next.nextSibling;
    else parent.insertBefore(node, next);
  }
}

function update(kept, fresh) {
  if (kept.isEqualNode(fresh)) return kept;
  if (kept instanceof Text) return fresh;
  for (const name of kept.getAttributeNames()) if (!fresh.hasAttribute(name)) kept.removeAttribute(name);
  for (const {name, value} of fresh.attributes) kept.setAttribute(name, value);
  show(kept, [...fresh.childNodes]);
  return kept;
}

const badge = (kind, text) => element("span", {class: `badge ${kind}`}, text);
const remark = text => element("p", {class: "soft"}, text);
const valueOrNull = value => value ?? element("i", {class: "soft"}, "NULL");
const grouped = count => count.toLocaleString("en");
const counted = (count, noun) => `${grouped(count)} ${noun}${count === 1 ? "" : "s"}`;

function bytes(count) {
  const power = Math.min(4, Math.floor(Math.log10(count || 1) / 3));
  return `${(count / 1000 ** power).toFixed(power ? 1 : 0)} ${["B", "kB", "MB", "GB", "TB"][power]}`;
}
