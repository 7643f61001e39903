// Shows a tree of elements that Python drew, and brings its controls to life.
// anchors_widget/view/markup.py describes the tree.
import { type ComponentChild, type ComponentChildren, createContext, h } from "preact";
import { useContext, useLayoutEffect, useRef } from "preact/hooks";
import type { Tree } from "../description";
import { isShortcut } from "../host/keys";
import type { Request as KernelRequest, TabName } from "../state/model";
import { PartsContext, usePart } from "../state/parts";
import { SessionContext } from "../state/session";

const LONG_WORD = /(\S{19,})/;
// After a separator, or before a capital in camelCase. Never inside a number.
const JOINTS = /(?<=_(?!_)|[./](?=[a-zA-Z]))|(?<=[a-z])(?=[A-Z])/;
const STEPS: Record<string, number> = { ArrowLeft: -1, ArrowUp: -1, ArrowRight: 1, ArrowDown: 1 };

export function Drawing({ tree }: { tree: Tree }) {
  const { isOpen } = useContext(PartsContext);
  const draw = (node: Tree | string): ComponentChild => {
    if (typeof node === "string") return breakable(node);
    const [name, { when, unless, words: _, ...props }, children] = node;
    if (typeof unless === "string" && isOpen(unless)) return null;
    if (typeof when === "string" && !isOpen(when)) {
      if (when !== "conditions") return null;
      props.class += " aw-print-only"; // paper gets the whole rule
    }
    return h((CONTROLS[name] ?? name) as string, props, ...children.map(draw));
  };
  return <>{draw(tree)}</>;
}

/** Lets long names wrap at their joints. None is cut, since two may differ anywhere. */
export function breakable(text: string): ComponentChild {
  if (!LONG_WORD.test(text)) return text;
  const jointed = (word: string) =>
    word.split(JOINTS).map((part, place) => [place > 0 && <wbr key={place} />, part]);
  return text.split(LONG_WORD).map((run, at) => (at % 2 ? jointed(run) : run));
}

export function Fold({ part, more, less }: { part: string; more: string; less?: string }) {
  const [isOpen, toggle] = usePart(part);
  return (
    <button type="button" class="aw-fold" aria-expanded={isOpen} onClick={toggle}>
      {isOpen ? (less ?? more) : more}
    </button>
  );
}

export function Link({ label, act }: { label: string; act(): void }) {
  return (
    <button type="button" class="aw-link" onClick={act}>
      {label}
    </button>
  );
}

export function Request({ label, request }: { label: string; request: KernelRequest }) {
  const kernel = useContext(SessionContext)?.kernel;
  return kernel ? <Link label={label} act={() => kernel.channel.request(request)} /> : null;
}

function Tab({ label, tab }: { label: string; tab: TabName }) {
  const session = useContext(SessionContext);
  return session?.tabs.includes(tab) ? (
    <Link label={label} act={() => session.setTab(tab)} />
  ) : null;
}

export const PickContext = createContext<{
  selected: number | null;
  choose(position: number): void;
} | null>(null);

/** One of a summary's rules. */
function Pick({ position, children }: { position: number; children: ComponentChildren }) {
  const picker = useContext(PickContext);
  if (!picker) return <span class="aw-pick">{children}</span>;
  return (
    <button
      type="button"
      class="aw-pick"
      aria-expanded={position === picker.selected}
      onClick={() => picker.choose(position)}
    >
      {children}
    </button>
  );
}

/** Words or patches that a click adds or removes. They are one stop of the Tab key. */
function Toggles({ children }: { children: ComponentChildren }) {
  const kernel = useContext(SessionContext)?.kernel;
  const holder = useRef<HTMLDivElement>(null);
  const all = () => [...(holder.current?.querySelectorAll<HTMLElement>("[data-feature]") ?? [])];
  const makeTheStop = (chosen?: HTMLElement) => {
    for (const each of all()) each.tabIndex = each === chosen ? 0 : -1;
  };
  useLayoutEffect(() => makeTheStop(all().find((each) => each.tabIndex === 0) ?? all()[0]));
  const act = (event: Event, step?: number) => {
    const target = (event.target as Element).closest<HTMLElement>("[data-feature]");
    if (!target) return;
    event.preventDefault();
    const next = all()[all().indexOf(target) + (step ?? 0)] ?? target;
    makeTheStop(next);
    next.focus();
    if (!step) kernel?.toggle(Number(target.dataset.feature));
  };
  return (
    // biome-ignore lint/a11y/noStaticElementInteractions: it listens for the buttons inside it
    <div
      ref={holder}
      onClick={(event) => act(event)}
      onKeyDown={(event) => {
        const isUsed = event.key in STEPS || event.key === "Enter" || event.key === " ";
        if (isUsed && !isShortcut(event)) act(event, STEPS[event.key]);
      }}
    >
      {children}
    </div>
  );
}

function useToggle() {
  const kernel = useContext(SessionContext)?.kernel;
  return (feature: number) =>
    kernel
      ? { role: "button" as const, "aria-pressed": kernel.isKept(feature), "data-feature": feature }
      : {};
}

function Word({ feature, children }: { feature: number; children: ComponentChildren }) {
  return (
    <span class="aw-word" {...useToggle()(feature)}>
      {children}
    </span>
  );
}

function Patches({ size, patches }: { size: [number, number]; patches: [string, string][] }) {
  const asToggle = useToggle();
  return (
    <Toggles>
      <svg viewBox={`0 0 ${size.join(" ")}`} preserveAspectRatio="none">
        <title>Patches</title>
        {patches.map(([name, path], feature) => (
          <path key={name} d={path} class="aw-patch" {...asToggle(feature)}>
            <title>{name}</title>
          </path>
        ))}
      </svg>
    </Toggles>
  );
}

const CONTROLS: Record<string, unknown> = { Fold, Request, Tab, Pick, Toggles, Word, Patches };
