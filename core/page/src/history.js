/**
 * The number of leading items that satisfy `holds`.
 * @template T
 * @param {T[]} items
 * @param {(item: T) => boolean} holds
 */
export function partitionPoint(items, holds) {
  let [low, high] = [0, items.length];
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (holds(items[middle])) low = middle + 1;
    else high = middle;
  }
  return low;
}

/**
 * The values that one thing took in a run. Step -1 is before the first.
 * @template T
 */
export class Series {
  /** @type {number[]} */
  steps = [];
  /** @type {T[]} */
  values = [];

  /**
   * @param {number} step
   * @param {T} value
   */
  set(step, value) {
    if (this.values.at(-1) === value) return;
    this.steps.push(step);
    this.values.push(value);
  }

  /** @param {number} step */
  indexAt(step) {
    return partitionPoint(this.steps, (at) => at <= step) - 1;
  }

  /**
   * The step that set the value which holds just after `step`, or -1.
   * @param {number} step
   */
  setAt(step) {
    return this.steps[this.indexAt(step)] ?? -1;
  }

  /**
   * The value just after `step`.
   * @param {number} step
   * @returns {T | undefined}
   */
  at(step) {
    return this.values[this.indexAt(step)];
  }
}

/**
 * The map's value for `key`, which is made if it is missing.
 * @template K, V
 * @param {Map<K, V>} map
 * @param {K} key
 * @param {() => V} make
 */
export function entry(map, key, make) {
  if (!map.has(key)) map.set(key, make());
  return /** @type {V} */ (map.get(key));
}
