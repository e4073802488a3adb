// The graph of tables, on a grid. Each stands one column to the right of the last that it reads. Tables that are not
// connected get rows of their own, those with a stale table first. An edge that skips a column has a cell to itself
// there, so it passes behind no box.
"use strict";

const BOX_HEIGHT = 38, ROW_HEIGHT = 46, COLUMN_GAP = 36, BOX_PADDING = 8;
const CHARACTER_WIDTH = 7.3; // of the boxes' monospace font

// A node is {table, reads, readers, column}. It has no `table` if it only carries an edge.
function linkNodes(tables, reads) {
  const nodes = new Map(tables.map(table => [table.table, {table, reads: [], readers: []}]));
  const edges = reads.map(row => [nodes.get(row.reads), nodes.get(row.table)])
    .filter(([from, to]) => from && to && from !== to);
  const columnOf = node =>
    node.column ??= Math.max(-1, ...edges.filter(([, to]) => to === node).map(([from]) => columnOf(from))) + 1;
  for (let [from, to] of edges) {
    while (columnOf(from) + 1 < columnOf(to)) {
      const carrier = {reads: [from], readers: [], column: from.column + 1};
      from.readers.push(carrier);
      from = carrier;
    }
    from.readers.push(to);
    to.reads.push(from);
  }
  return [...nodes.values()].filter(node => node.column !== undefined);
}

function connectedTo(node) {
  const group = new Set([node]);
  for (const member of group) for (const other of [...member.reads, ...member.readers]) group.add(other);
  return [...group];
}

// Gives each node of a connected group its `row`, near those that it reads, and returns the first row after them.
function placeGroup(group, top) {
  const meanRow = node => node.reads.reduce((sum, from) => sum + from.row, 0) / node.reads.length || 0;
  for (let column = 0, nodes; (nodes = group.filter(node => node.column === column)).length; column++) {
    let free = top;
    for (const node of nodes.sort((a, b) => meanRow(a) - meanRow(b))) {
      node.row = Math.max(free, Math.floor(meanRow(node)));
      free = node.row + 1;
    }
  }
  return Math.max(...group.map(node => node.row)) + 1;
}

const captionOf = table => table.stale_from ? `stale from ${table.stale_from}` : table.kind;

// Sets each node's `x`, `y` and `width`.
function measure(nodes) {
  for (let column = 0, x = 1, cells; (cells = nodes.filter(node => node.column === column)).length; column++) {
    const lengths = cells.filter(node => node.table).map(({table}) => Math.max(table.table.length, captionOf(table).length));
    const width = Math.ceil(Math.max(0, ...lengths) * CHARACTER_WIDTH) + 2 * BOX_PADDING;
    for (const node of cells) Object.assign(node, {x, y: 1 + node.row * ROW_HEIGHT, width});
    x += width + COLUMN_GAP;
  }
}

function edgeShape(from, to) {
  const x = from.x + from.width, middle = x + COLUMN_GAP / 2, y = from.y + BOX_HEIGHT / 2, end = to.y + BOX_HEIGHT / 2;
  const ending = to.table ? "m-5 -3l5 3l-5 3" : `h${to.width}`;
  return shape("path", {d: `M${x} ${y}C${middle} ${y} ${middle} ${end} ${to.x} ${end}${ending}`});
}

function boxShape({table, x, y, width}, reads) {
  const names = reads.filter(row => row.table === table.table).map(row => row.reads);
  return shape("g", {"data-key": table.table, class: table.stale_from ? "stale" : ""},
               shape("title", {}, table.table + (names.length ? ` reads ${names.join(", ")}` : "")),
               shape("rect", {x, y, width, height: BOX_HEIGHT, rx: 5}),
               shape("text", {x: x + BOX_PADDING, y: y + 16}, table.table),
               shape("text", {x: x + BOX_PADDING, y: y + 31, class: "caption"}, captionOf(table)));
}

function drawGraph(tables, reads) {
  const nodes = [];
  let rows = 0;
  const isStale = node => Boolean(node.table.stale_from);
  for (const node of linkNodes(tables, reads).sort((a, b) => isStale(b) - isStale(a))) {
    if (node.row !== undefined) continue;
    const group = connectedTo(node);
    rows = placeGroup(group, rows);
    nodes.push(...group);
  }
  if (!nodes.length) return show($("graph"), remark("No table is built from another."));
  measure(nodes);
  const width = Math.max(...nodes.map(node => node.x + node.width)) + 1;
  show($("graph"), shape("svg", {width, height: (rows - 1) * ROW_HEIGHT + BOX_HEIGHT + 2},
                         shape("g", {}, nodes.flatMap(to => to.reads.map(from => edgeShape(from, to)))),
                         nodes.filter(node => node.table).map(node => boxShape(node, reads))));
}
