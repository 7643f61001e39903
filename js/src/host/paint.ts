/** Puts off work, here or in the kernel, that would compete with the next frame. */
export function afterPaint(work: () => void): void {
  requestAnimationFrame(() => setTimeout(work));
}
