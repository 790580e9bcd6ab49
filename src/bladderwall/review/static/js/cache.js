// What was fetched lately, so that stepping back and forth and looking ahead cost nothing.

class Cache {
  #entries = new Map();
  #size = 0;

  /** Keeps entries up to a total size of `budget`, dropping the longest unused. */
  constructor(budget) {
    this.budget = budget;
  }

  /** The promise that `load` gave for this key. A failure is not kept. */
  get(key, load, size = 1) {
    let entry = this.#entries.get(key);
    if (entry) {
      this.#entries.delete(key);
    } else {
      entry = { size, promise: load() };
      entry.promise.catch(() => this.#drop(key));
      this.#size += size;
    }
    this.#entries.set(key, entry);
    for (const old of this.#entries.keys()) {
      if (this.#size <= this.budget || old === key) break;
      this.#drop(old);
    }
    return entry.promise;
  }

  #drop(key) {
    this.#size -= this.#entries.get(key)?.size ?? 0;
    this.#entries.delete(key);
  }
}

/** Grey levels, by their bytes. */
export const pixelCache = new Cache(256e6);
/** Everything smaller, by count. */
export const recordCache = new Cache(600);
