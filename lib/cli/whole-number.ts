import { UsageError } from './usage.js';

export function wholeNumber(flag: string, text: string, least = 1): number {
  const value = Number(text);
  if (!Number.isSafeInteger(value) || value < least)
    throw new UsageError(`${flag} must be a whole number of ${least} or more; received "${text}"`);
  return value;
}
