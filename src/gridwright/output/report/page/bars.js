/** @import { Bars, Key, Scope } from "./blocks" */
import { hideTip, showTip } from "./dom.js";
import { penFor, pointIn, widest, write } from "./drawing.js";
import { figure, picture } from "./figure.js";
import { themed } from "./theme.js";

const ROW = 23;
const TALL_ROW = 33;

/** @param {Bars} block @param {Scope} scope */
export function bars(block, scope) {
  const texts = block.bars.map((bar) => `${bar.name} ${bar.text}`);
  const canvas = picture(`${block.title}: ${texts.join(", ")}`);
  if (block.stacked) {
    /** @type {Key[]} */
    const legend = block.bars.map(({ colour }, at) => ({ text: texts[at], colour, shape: "box" }));
    return figure({ ...block, legend }, scope, canvas, (width) => drawStack(canvas, block, width));
  }
  let row = ROW;
  canvas.addEventListener("pointermove", (event) => {
    const bar = block.bars[Math.floor(pointIn(event, canvas)[1] / row)];
    if (bar) showTip([bar.name, bar.text], event.clientX, event.clientY);
  });
  canvas.addEventListener("pointerleave", hideTip);
  return figure(block, scope, canvas, (width) => {
    row = drawRows(canvas, block, width);
  });
}

/** @param {HTMLCanvasElement} canvas @param {Bars} block @param {number} width */
function drawStack(canvas, { bars }, width) {
  const pen = penFor(canvas, width, ROW);
  const whole = bars.reduce((sum, bar) => sum + bar.value, 0);
  let x = 0;
  for (const bar of bars) {
    const length = (width * bar.value) / whole;
    pen.fillStyle = themed(bar.colour);
    pen.fillRect(x, 0, Math.max(length - 1, 1), ROW);
    x += length;
  }
}

/** Names go above their bars where they would not fit beside them. Returns a row's height.
 * @param {HTMLCanvasElement} canvas @param {Bars} block @param {number} width */
function drawRows(canvas, { bars }, width) {
  const [names, texts] = [bars.map((bar) => bar.name), bars.map((bar) => bar.text)];
  const longest = widest(penFor(canvas, width, ROW), names);
  const above = longest > 0.55 * width;
  const [row, left, thickness] = above ? [TALL_ROW, 0, 8] : [ROW, longest + 12, 14];
  const pen = penFor(canvas, width, row * bars.length);
  const values = bars.map((bar) => bar.value);
  const [low, high] = [Math.min(0, ...values), Math.max(0, ...values)];
  const scale = (width - left - widest(pen, texts) - 8) / (high - low || 1);
  const zero = left - scale * low;
  bars.forEach(({ name, value, text, colour }, index) => {
    const y = row * index + (above ? 23 : row / 2);
    const length = Math.max(scale * Math.abs(value), 1);
    write(pen, name, 0, above ? y - 14 : y, { room: width });
    write(pen, text, zero + (value < 0 ? 0 : length) + 6, y, { colour: themed("quiet") });
    pen.fillStyle = themed(colour);
    pen.fillRect(value < 0 ? zero - length : zero, y - thickness / 2, length, thickness);
  });
  return row;
}
