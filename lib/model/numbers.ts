export function sum<Item>(items: readonly Item[], valueOfItem: (item: Item) => number): number {
  return items.reduce((soFar, item) => soFar + valueOfItem(item), 0);
}

export function total(values: readonly number[]): number {
  return sum(values, (value) => value);
}

/** 0 for none. Unlike `Math.max(...values)`, it takes a list of any length. */
export function highest<Item>(items: readonly Item[], valueOfItem: (item: Item) => number): number {
  return items.reduce((most, item) => Math.max(most, valueOfItem(item)), 0);
}

/** For serial numbers 1, 2, 3 and so on, these fall evenly between 0 and 1, and in step with no pattern of a program's. */
export function evenDraw(serial: number): number {
  const goldenRatio = 0.6180339887498949;
  return (serial * goldenRatio) % 1;
}

/** To three decimals, which keeps files small. */
export function rounded(value: number): number {
  return Math.round(value * 1000) / 1000;
}

export function largest<Key extends string>(amounts: Record<Key, number>): Key {
  return (Object.keys(amounts) as Key[]).reduce((most, key) => (amounts[key] > amounts[most] ? key : most));
}
