import { diagnosisOf } from '../../analysis/diagnosis.js';
import { factsOf } from '../../analysis/stall.js';
import type { Frame } from '../../model/frame.js';
import type { StallRecord } from '../../model/run.js';
import type { RequestContext, Stall } from '../../model/stall.js';

export interface SampledStall {
  stall: StallRecord;
  samples: { duration: number; stack: Frame[] }[];
}

export function sampledStall(analysed: Stall<RequestContext>, threshold: number): SampledStall {
  const facts = factsOf(analysed);
  const diagnosis = diagnosisOf(facts, threshold);
  // Whatever ran while time was taken from the process is not to blame.
  const blameless = facts.culprit === null && (diagnosis === 'descheduled' || diagnosis === 'suspended');
  return { stall: { ...facts, diagnosis }, samples: blameless ? [] : analysed.samples };
}
