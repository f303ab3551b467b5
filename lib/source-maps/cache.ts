/** Remembers the values used last, up to a total size. */
export class Cache<Value> {
  readonly #entries = new Map<string, { value: Value; bytes: number }>();
  #freeBytes: number;

  constructor(maxBytes: number) {
    this.#freeBytes = maxBytes;
  }

  get(key: string): Value | undefined {
    const entry = this.#entries.get(key);
    if (!entry) return undefined;
    // Inserting again keeps the least recently used first.
    this.#entries.delete(key);
    this.#entries.set(key, entry);
    return entry.value;
  }

  set(key: string, value: Value, bytes: number): void {
    this.#delete(key);
    this.#entries.set(key, { value, bytes });
    this.#freeBytes -= bytes;
    for (const oldest of this.#entries.keys()) {
      if (this.#freeBytes >= 0) break;
      this.#delete(oldest);
    }
  }

  #delete(key: string): void {
    this.#freeBytes += this.#entries.get(key)?.bytes ?? 0;
    this.#entries.delete(key);
  }
}
