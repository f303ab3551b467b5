/** In the order that they first run, which is also their number in native/layout.h. */
export const PHASES = ['main', 'timers', 'pending', 'prepare', 'poll', 'check', 'close', 'exit'] as const;

export type Phase = (typeof PHASES)[number];

export function byPhase<Value>(valueFor: (phase: Phase, index: number) => Value): Record<Phase, Value> {
  const values = {} as Record<Phase, Value>;
  PHASES.forEach((phase, index) => {
    values[phase] = valueFor(phase, index);
  });
  return values;
}
