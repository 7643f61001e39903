// The axis of thresholds, which the slider and its chart share.
export const LOWEST = 0.5;
export const HIGHEST = 0.99;
export const STEP = 0.01;

const clamped = (share: number) => Math.max(0, Math.min(share, 1));

/** From 0 at the left to 1 at the right. */
export const across = (threshold: number) => clamped((threshold - LOWEST) / (HIGHEST - LOWEST));

export const positionAt = (share: number) =>
  Number((LOWEST + clamped(share) * (HIGHEST - LOWEST)).toFixed(2));

export const inWords = (share: number) => `${Number((100 * share).toFixed(4))}%`;
