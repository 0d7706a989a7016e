/** @import { Bars, Key, Scope } from "./blocks" */
import { hideTip, showTip } from "./dom.js";
import { penFor, pointIn, widest, write } from "./drawing.js";
import { figure, picture } from "./figure.js";
import { themed } from "./theme.js";

const ROW = 23;

/** @param {Bars} block @param {Scope} scope */
export function bars(block, scope) {
  const texts = block.bars.map((bar) => `${bar.name} ${bar.text}`);
  const canvas = picture(`${block.title}: ${texts.join(", ")}`);
  if (block.stacked) {
    /** @type {Key[]} */
    const legend = block.bars.map(({ colour }, at) => ({ text: texts[at], colour, shape: "box" }));
    return figure({ ...block, legend }, scope, canvas, (width) => drawStack(canvas, block, width));
  }
  canvas.addEventListener("pointermove", (event) => {
    const bar = block.bars[Math.floor(pointIn(event, canvas)[1] / ROW)];
    if (bar) showTip([bar.name, bar.text], event.clientX, event.clientY);
  });
  canvas.addEventListener("pointerleave", hideTip);
  return figure(block, scope, canvas, (width) => drawRows(canvas, block, width));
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

/** @param {HTMLCanvasElement} canvas @param {Bars} block @param {number} width */
function drawRows(canvas, { bars }, width) {
  const pen = penFor(canvas, width, ROW * bars.length);
  const names = bars.map((bar) => bar.name);
  const texts = bars.map((bar) => bar.text);
  const left = Math.min(widest(pen, names), 0.58 * width) + 12;
  const room = width - left - widest(pen, texts) - 8;
  const largest = Math.max(...bars.map((bar) => bar.value)) || 1;
  bars.forEach((bar, index) => {
    const y = ROW * (index + 0.5);
    const length = Math.max((room * bar.value) / largest, 1);
    write(pen, bar.name, 0, y, { room: left - 12 });
    write(pen, bar.text, left + length + 6, y, { colour: themed("quiet") });
    pen.fillStyle = themed(bar.colour);
    pen.fillRect(left, y - 7, length, 14);
  });
}
