/** @import { HeatMap, Scope, Tile } from "./blocks" */
import { hideTip, showTip } from "./dom.js";
import { heatScale, inkOn, mark, mixed, penFor, pointIn, widest, write } from "./drawing.js";
import { figure, picture } from "./figure.js";
import { themed } from "./theme.js";

const TOP = 38;
const ROW = 22;
const WIDEST_TILE = 64;

/** @param {HeatMap} block @param {Scope} scope */
export function heatMap(block, scope) {
  const marked = block.tiles.filter((tile) => tile.default || tile.winner).map(describe);
  const canvas = picture(`Sizes tried for ${block.title}. ${marked.flat().join(". ")}`);
  let layout = { left: 0, across: 1 };
  canvas.addEventListener("pointermove", (event) => {
    const [x, y] = pointIn(event, canvas);
    const column = Math.floor((x - layout.left) / layout.across);
    const row = Math.floor((y - TOP) / ROW);
    const tile = block.tiles.find((each) => each.row === row && each.column === column);
    if (tile) showTip(describe(tile), event.clientX, event.clientY);
    else hideTip();
  });
  canvas.addEventListener("pointerleave", hideTip);
  return figure(block, scope, canvas, (width) => {
    layout = draw(canvas, block, width);
  });
}

/** @param {Tile} tile */
function describe(tile) {
  const [size, ...rest] = tile.note.split("\n");
  return [size + (tile.winner ? " (chosen)" : tile.default ? " (default)" : ""), ...rest];
}

/** @param {HTMLCanvasElement} canvas @param {HeatMap} block @param {number} width */
function draw(canvas, block, width) {
  const pen = penFor(canvas, width, TOP + ROW * block.rows.length + 2);
  const left = Math.max(widest(pen, block.rows), 38) + 8;
  const across = Math.min(Math.floor((width - left) / block.columns.length), WIDEST_TILE);
  const quiet = { colour: themed("quiet"), size: 11 };
  const [name, unit] = block.row_label.split(" ");
  write(pen, name, left - 6, 10, { ...quiet, align: "right" });
  write(pen, unit, left - 4, 24, { ...quiet, align: "right", size: 10 });
  const middle = left + (across * block.columns.length) / 2;
  write(pen, block.column_label, Math.max(middle, left + 50), 10, { ...quiet, align: "center" });
  const every = Math.ceil((0.9 * widest(pen, block.columns)) / across);
  block.columns.forEach((text, index) => {
    if (index % every) return;
    write(pen, text, left + across * (index + 0.5), TOP - 9, { ...quiet, align: "center" });
  });
  block.rows.forEach((text, index) => {
    write(pen, text, left - 6, TOP + ROW * (index + 0.5), { ...quiet, align: "right" });
  });
  const heat = heatScale(block.tiles.map((tile) => tile.relative_time));
  for (const tile of block.tiles) {
    const [hue, strength] = heat(tile.relative_time ?? 1);
    const fill = mixed(themed("wash"), themed(hue), 0.65 * strength);
    drawTile(pen, tile, fill, [
      left + across * tile.column,
      TOP + ROW * tile.row,
      across - 1,
      ROW - 1,
    ]);
  }
  return { left, across };
}

/** @param {CanvasRenderingContext2D} pen @param {Tile} tile @param {string} fill @param {number[]} box */
function drawTile(pen, tile, fill, box) {
  const [x, y, width, height] = box;
  const [middleX, middleY] = [x + width / 2, y + height / 2];
  const time = tile.relative_time;
  pen.fillStyle = fill;
  pen.fillRect(x, y, width, height);
  if (time === null) mark(pen, { colour: "bad", shape: "cross" }, [middleX - 4, middleY - 4, 8, 8]);
  else if (width > 24) {
    const text = time.toFixed(time < 10 ? 2 : 0);
    write(pen, text, middleX, middleY + 0.5, { colour: inkOn(fill), align: "center", size: 11 });
  }
  if (tile.default) mark(pen, { colour: "ink", shape: "dashed" }, box);
  if (tile.winner) mark(pen, { colour: "ink", shape: "ring" }, box);
}
