/** In milliseconds, on the clock that all threads and processes of the machine share. */
export function hrtime(): number {
  return Number(process.hrtime.bigint()) / 1e6;
}
