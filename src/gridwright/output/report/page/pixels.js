// Sums a row's narrow bars by pixel, so that drawing costs one quick pass over the events.

/** @import { Events, Row } from "./events.js" */
import { firstAfter } from "./events.js";

const NARROW = 5; // pixels
const VISIBLE = 0.25; // of a pixel

/**
 * @param {Events} all
 * @param {Row} row
 * @param {{from: number, scale: number, room: number, wanted: Uint8Array}} view
 * @returns for each pixel, the share that is busy and the name of its longest event or -1; and
 *   the bars that are wide enough to be drawn one by one
 */
export function sumByPixel({ start, end, name }, row, { from, scale, room, wanted }) {
  const busy = new Float64Array(room);
  const weight = new Float64Array(room);
  const leader = new Int32Array(room).fill(-1);
  const wide = [];
  let covered = 0; // in a row that is too full, a bar starts where those before it end
  const { events } = row;
  for (let at = firstAfter(row, from); at < events.length; at++) {
    const event = events[at];
    const left = (start[event] - from) * scale;
    const right = (end[event] - from) * scale;
    if (left >= room) break;
    // A match outweighs all else in its pixel, so that a search never loses one.
    const own = right - left + NARROW * wanted[name[event]];
    const first = left | 0;
    if (left >= 0 && right <= first + 1) {
      busy[first] += right - left;
      if (own > weight[first] || leader[first] < 0) {
        weight[first] = own;
        leader[first] = name[event];
      }
    } else if (right - left >= NARROW) {
      const shown = Math.max(left, covered);
      if (Math.min(right, room) - shown < 1) continue;
      wide.push({ name: name[event], left: shown, width: Math.min(right, room) - shown });
      if (wanted[name[event]]) covered = right;
    } else {
      for (let pixel = Math.max(first, 0); pixel < Math.min(right, room); pixel++) {
        const share = Math.min(right, pixel + 1) - Math.max(left, pixel);
        busy[pixel] += share;
        if (own < weight[pixel] || share < Math.min(VISIBLE, (right - left) / 2)) continue;
        weight[pixel] = own;
        leader[pixel] = name[event];
      }
    }
  }
  return { busy, leader, wide };
}
