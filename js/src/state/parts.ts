// Which of a view's parts are open.
import { createContext } from "preact";
import { useContext, useState } from "preact/hooks";

// These are kept in the widget's `expanded` trait. Any other, such as one example, stays here.
const SHARED = ["conditions", "features", "steps", "flips", "holds", "help", "text"].concat([
  "reasons",
  "changes",
]);

interface Parts {
  isOpen(part: string): boolean;
  toggle(part: string): void;
}

export const PartsContext = createContext<Parts>({ isOpen: () => false, toggle() {} });

/** `opens` are open in any case. `shared` is the trait and its setter, if there is a kernel. */
export function useParts(opens: string[], shared?: [string[], (parts: string[]) => void]): Parts {
  const own = useState<string[]>([]);
  const open = new Set([...opens, ...own[0], ...(shared?.[0] ?? [])]);
  const sides = (part: string) => (part === "examples" ? ["holds", "flips"] : [part]);
  const isOpen = (part: string) => sides(part).some((each) => open.has(each));
  const toggle = (part: string) => {
    const parts = sides(part);
    const [now, set] = shared && parts.every((each) => SHARED.includes(each)) ? shared : own;
    const others = now.filter((each) => !parts.includes(each));
    set(isOpen(part) ? others : [...others, ...parts]);
  };
  return { isOpen, toggle };
}

export function usePart(part: string): [boolean, () => void] {
  const { isOpen, toggle } = useContext(PartsContext);
  return [isOpen(part), () => toggle(part)];
}
