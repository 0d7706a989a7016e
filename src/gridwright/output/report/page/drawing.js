// What all canvases have in common.

/** @import { Key } from "./blocks" */
/** @typedef {CanvasRenderingContext2D} Pen */
import { themed } from "./theme.js";

export function font(weight = 400, size = 12) {
  return `${weight} ${size}px ${themed("sans")}`;
}

/** Clears a canvas, and gives a pen that measures in CSS pixels.
 * @param {HTMLCanvasElement} canvas @param {number} width @param {number} height */
export function penFor(canvas, width, height) {
  const ratio = devicePixelRatio;
  const [across, down] = [Math.round(width * ratio), Math.round(height * ratio)];
  if (canvas.width !== across || canvas.height !== down) {
    Object.assign(canvas, { width: across, height: down });
    Object.assign(canvas.style, { width: `${width}px`, height: `${height}px` });
  }
  const pen = /** @type {Pen} */ (canvas.getContext("2d"));
  pen.setTransform(ratio, 0, 0, ratio, 0, 0);
  pen.fillStyle = themed("paper");
  pen.fillRect(0, 0, width, height);
  pen.textBaseline = "middle";
  pen.textRendering = "optimizeSpeed"; // no ligatures, which would respell names
  return pen;
}

/**
 * @param {Pen} pen @param {string} text @param {number} x @param {number} y
 * @param {{colour?: string, align?: CanvasTextAlign, weight?: number, size?: number,
 *   room?: number}} style
 */
export function write(pen, text, x, y, style = {}) {
  const { colour = themed("ink"), align = "left", weight, size, room = Infinity } = style;
  Object.assign(pen, { font: font(weight, size), fillStyle: colour, textAlign: align });
  pen.fillText(shortened(pen, text, room), x, y);
}

/** Cuts the middle, since long names often differ only in their ends.
 * @param {Pen} pen @param {string} text @param {number} room */
function shortened(pen, text, room) {
  let shown = text;
  let keep = text.length;
  for (let width = pen.measureText(text).width; width > room; ) {
    keep = Math.min(Math.floor((keep * room) / width), keep - 1);
    if (keep < 2) return "";
    const tail = keep < 16 ? 0 : Math.floor(keep / 3);
    shown = `${text.slice(0, keep - tail)}…${text.slice(text.length - tail)}`;
    width = pen.measureText(shown).width;
  }
  return shown;
}

/** @param {Pen} pen @param {string[]} texts */
export function widest(pen, texts, weight = 400) {
  pen.font = font(weight);
  return Math.ceil(texts.reduce((most, text) => Math.max(most, pen.measureText(text).width), 0));
}

/** @param {string} colour as #rrggbb */
export function channels(colour) {
  return [1, 3, 5].map((at) => Number.parseInt(colour.slice(at, at + 2), 16));
}

/** @param {string} from @param {string} to @param {number} share of the second */
export function mixed(from, to, share) {
  const target = channels(to);
  const mix = channels(from).map((value, at) => Math.round(value + share * (target[at] - value)));
  return `#${mix.map((value) => value.toString(16).padStart(2, "0")).join("")}`;
}

/** For times relative to 1: a function that gives each one's hue, and how much of it to use.
 * @param {(number | null)[]} times @returns {(time: number) => [string, number]} */
export function heatScale(times) {
  const leans = times.map((time) => Math.log(time || 1));
  // Small differences stay pale, even where there are no large ones.
  const [fastest, slowest] = [-1, 1].map((side) =>
    leans.reduce((most, lean) => Math.max(most, side * lean), Math.LN2),
  );
  return (time) => {
    const lean = Math.log(time);
    return lean < 0 ? ["blue", Math.min(-lean / fastest, 1)] : ["orange", lean / slowest];
  };
}

/** Black or white, whichever reads better on a colour. @param {string} colour */
export function inkOn(colour) {
  const [red, green, blue] = channels(colour).map((value) => (value / 255) ** 2.2);
  return 0.2126 * red + 0.7152 * green + 0.0722 * blue > 0.22 ? "#000000" : "#ffffff";
}

/** @param {Pen} pen @param {Omit<Key, "text">} key @param {number[]} box x, y, width, height */
export function mark(pen, { colour, shape }, [x, y, width, height]) {
  pen.save();
  pen.fillStyle = pen.strokeStyle = themed(colour);
  pen.lineWidth = shape === "ring" ? 2.5 : 1.5;
  if (shape === "box") pen.fillRect(x, y, width, height);
  else if (shape === "thin") pen.fillRect(x, y + height / 4, width, height / 2);
  else if (shape === "line" || shape === "dashes") {
    pen.setLineDash(shape === "dashes" ? [3, 1.5] : []);
    pen.stroke(new Path2D(`M${x} ${y + height / 2}h${width}`));
  } else if (shape === "cross") {
    pen.stroke(new Path2D(`M${x} ${y}l${width} ${height}m0 ${-height}l${-width} ${height}`));
  } else {
    pen.setLineDash(shape === "dashed" ? [3, 2] : []);
    pen.strokeRect(x + 1, y + 1, width - 2, height - 2);
  }
  pen.restore();
}

/** Where the pointer is within an element. @param {MouseEvent} event @param {Element} node */
export function pointIn(event, node) {
  const { left, top } = node.getBoundingClientRect();
  return [event.clientX - left, event.clientY - top];
}
