// Draws a stretch of a timeline. Bars thinner than a pixel are summed, so that a redraw costs one
// pass over the events and at most one rectangle a pixel.

/** @import { Timeline } from "./blocks" */
/** @import { Pen } from "./drawing.js" */
/** @import { Events, Row } from "./events.js" */
import { inkOn, mark, penFor, widest, write } from "./drawing.js";
import { firstAfter } from "./events.js";
import { themed } from "./theme.js";
import { ticks } from "./time.js";

const HEADING = 26;
const AXIS = 42;
const THINNEST_BAR = 2;
const DIMMED = 0.12;
const SHADES = [0.4, 0.6, 0.8, 1];

export class TimelineCanvas {
  width = 0;
  left = 0;
  from = 0;
  selected = -1;
  /** For each name, whether the search finds it. @type {Uint8Array} */
  wanted;

  /** @param {HTMLCanvasElement} canvas @param {Timeline} block @param {Events} events */
  constructor(canvas, block, events) {
    this.canvas = canvas;
    this.block = block;
    this.events = events;
    this.to = block.span_ns;
    this.wanted = new Uint8Array(block.names.length).fill(1);
    this.rowHeight = events.rows.length > 24 ? 15 : 22;
    let y = 0;
    this.tops = events.rows.map((_, index) => {
      y += this.rowHeight + (this.opensHeading(index) ? HEADING : 0);
      return y - this.rowHeight;
    });
    this.bottom = y + 4;
  }

  /** Pixels in a nanosecond. */
  get scale() {
    return (this.width - this.left) / (this.to - this.from);
  }

  /** @param {number} x */
  timeAt(x) {
    return this.from + (x - this.left) / this.scale;
  }

  /** @param {number} y */
  rowAt(y) {
    return this.events.rows.find(
      (_, at) => y >= this.tops[at] && y < this.tops[at] + this.rowHeight,
    );
  }

  /** An event's visible rectangle. @param {number} event */
  boxOf(event) {
    const { start, end, rows } = this.events;
    const left = Math.max((start[event] - this.from) * this.scale, 0);
    const right = Math.min((end[event] - this.from) * this.scale, this.width - this.left);
    const top = this.tops[rows.findIndex((row) => row.events.includes(event))];
    return [this.left + left, top, Math.max(right - left, 1), this.rowHeight];
  }

  draw() {
    const pen = penFor(this.canvas, this.width, this.bottom + AXIS);
    const names = this.block.lanes.map((lane) => lane.name);
    this.left = Math.round(Math.min(widest(pen, names) + 12, 0.3 * this.width));
    this.drawAxis(pen);
    this.events.rows.forEach((row, index) => {
      this.drawLabels(pen, index);
      this.drawRow(pen, row, this.tops[index]);
    });
    if (this.selected >= 0) {
      const [x, y, width, height] = this.boxOf(this.selected);
      mark(pen, { colour: "ink", shape: "ring" }, [x - 2, y - 1, width + 3, height + 2]);
    }
  }

  /** @param {number} index of a row */
  opensHeading(index) {
    const [above, own] = [index - 1, index].map(
      (at) => this.block.lanes[this.events.rows[at]?.lane],
    );
    return above?.heading !== own.heading;
  }

  /** @param {Pen} pen */
  drawAxis(pen) {
    const colour = themed("quiet");
    const room = this.width - this.left;
    const spacing = 70 + 8 * Math.log10(this.to / (this.to - this.from));
    for (const { time, text } of ticks(this.from, this.to, room / spacing)) {
      const x = Math.round(this.left + (time - this.from) * this.scale);
      pen.fillStyle = themed("rule");
      pen.fillRect(x, HEADING, 1, this.bottom - HEADING + 4);
      const half = widest(pen, [text]) / 2;
      write(pen, text, Math.min(x, this.width - half), this.bottom + 14, {
        colour,
        align: "center",
      });
    }
    write(pen, this.block.x_label, this.left + room / 2, this.bottom + 33, {
      colour,
      align: "center",
    });
  }

  /** @param {Pen} pen @param {number} index of a row */
  drawLabels(pen, index) {
    const { rows } = this.events;
    const { heading, name } = this.block.lanes[rows[index].lane];
    const top = this.tops[index];
    if (this.opensHeading(index)) {
      write(pen, heading, 0, top - 10, { weight: 600, room: this.width });
      pen.fillStyle = themed("rule");
      pen.fillRect(0, top - 1, this.width, 1);
    }
    if (rows[index - 1]?.lane !== rows[index].lane) {
      const style = { colour: themed("quiet"), room: this.left - 8 };
      write(pen, name, 0, top + this.rowHeight / 2, style);
    }
  }

  /** @param {Pen} pen @param {Row} row @param {number} top */
  drawRow(pen, row, top) {
    const { start, end, name } = this.events;
    const { from, to, scale, wanted } = this;
    const room = this.width - this.left;
    const busy = new Float32Array(room + THINNEST_BAR + 1);
    const weight = new Float32Array(busy.length);
    const leader = new Int32Array(busy.length).fill(-1);
    const { events } = row;
    for (let at = firstAfter(row, from); at < events.length; at++) {
      const event = events[at];
      if (start[event] > to) break;
      const left = Math.max((start[event] - from) * scale, 0);
      const width = Math.min((end[event] - from) * scale, room) - left;
      if (width >= THINNEST_BAR) this.drawBar(pen, name[event], left, top, width);
      else if (width >= 0) {
        // A match outweighs all else in its pixel, so that a search never loses one.
        const own = width + THINNEST_BAR * wanted[name[event]];
        const pixel = Math.floor(left);
        const inside = Math.min(width, pixel + 1 - left);
        const last = width - inside > 0.25 ? pixel + 1 : pixel;
        busy[pixel] += inside;
        busy[pixel + 1] += width - inside;
        for (let each = pixel; each <= last; each++) {
          if (own < weight[each]) continue;
          weight[each] = own;
          leader[each] = name[event];
        }
      }
    }
    this.drawPixels(pen, busy, leader.subarray(0, room), top);
  }

  /** @param {Pen} pen @param {Float32Array} busy @param {Int32Array} leader @param {number} top */
  drawPixels(pen, busy, leader, top) {
    const searching = this.wanted.includes(0);
    const shadeAt = (/** @type {number} */ pixel) =>
      searching ? 1 : SHADES[Math.min(Math.floor(busy[pixel] * SHADES.length), SHADES.length - 1)];
    for (let first = 0, next = 1; first < leader.length; first = next++) {
      if (leader[first] < 0) continue;
      const shade = shadeAt(first);
      while (leader[next] === leader[first] && shadeAt(next) === shade) next++;
      this.fill(pen, leader[first], shade, first, top, next - first);
    }
  }

  /** @param {Pen} pen @param {number} name @param {number} x @param {number} top @param {number} width */
  drawBar(pen, name, x, top, width) {
    const { text, colour, shape } = this.block.names[name];
    this.fill(pen, name, 1, x, top, width > 4 ? width - 1 : width);
    if (width < 36 || !this.wanted[name] || (shape === "thin" && this.rowHeight < 20)) return;
    const style = { colour: inkOn(themed(colour)), size: shape === "thin" ? 10 : 11 };
    write(pen, text, this.left + x + 4, top + this.rowHeight / 2 + 0.5, {
      ...style,
      room: width - 8,
    });
  }

  /**
   * @param {Pen} pen @param {number} name @param {number} shade
   * @param {number} x @param {number} top @param {number} width
   */
  fill(pen, name, shade, x, top, width) {
    const { colour, shape } = this.block.names[name];
    const inset = Math.round(this.rowHeight * (shape === "thin" ? 0.24 : 0.08));
    pen.globalAlpha = this.wanted[name] ? shade : DIMMED;
    pen.fillStyle = themed(colour);
    pen.fillRect(this.left + x, top + inset, width, this.rowHeight - 2 * inset);
    pen.globalAlpha = 1;
  }
}
