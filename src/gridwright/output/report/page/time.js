/** @type {[string, number][]} */
const UNITS = [
  ["s", 1e9],
  ["ms", 1e6],
  ["µs", 1e3],
];

/** @param {number} nanoseconds @returns {[string, number]} */
function unitFor(nanoseconds) {
  return UNITS.find(([, scale]) => Math.abs(nanoseconds) >= scale) ?? ["ns", 1];
}

/** A length of time, to three digits. @param {number} nanoseconds */
export function lengthText(nanoseconds) {
  const [unit, scale] = unitFor(nanoseconds);
  return `${Number((nanoseconds / scale).toPrecision(3))} ${unit}`;
}

/** A moment, with digits enough to tell it from one `step` later, in the unit of `largest`.
 * @param {number} nanoseconds @param {number} step */
export function momentText(nanoseconds, step, largest = nanoseconds) {
  const [unit, scale] = unitFor(largest);
  const digits = Math.max(Math.ceil(Math.log10(scale / Math.max(step, 1)) - 1e-9), 0);
  return `${(nanoseconds / scale).toFixed(digits)} ${unit}`;
}

/** Round moments for an axis. @param {number} from @param {number} to @param {number} most */
export function ticks(from, to, most) {
  const least = Math.max((to - from) / Math.max(most, 1), 1);
  const power = 10 ** Math.floor(Math.log10(least));
  const step = power * ([1, 2, 5].find((factor) => factor * power >= least) ?? 10);
  const first = Math.ceil(from / step);
  return Array.from({ length: Math.floor(to / step) - first + 1 }, (_, index) => {
    const time = (first + index) * step;
    return { time, text: momentText(time, step, to) };
  });
}
