/** Remembers the `limit` values used last. */
export function cache<Value>(limit: number): (key: string, make: () => Value) => Value {
  const values = new Map<string, Value>();
  return (key, make) => {
    const value = values.has(key) ? (values.get(key) as Value) : make();
    // Inserting again keeps the least recently used first.
    values.delete(key);
    values.set(key, value);
    if (values.size > limit) values.delete(values.keys().next().value as string);
    return value;
  };
}
