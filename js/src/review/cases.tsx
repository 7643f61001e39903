// Opening one case of a review. The address names it, so Back works and a link can be shared.
import { render } from "preact";
import { unpack } from "../host/files";
import { mount } from "../host/mount";
import { SavedAnchor } from "../parts/AnchorView";
import type { SavedCase } from "../state/saved";
import { enliven } from "./table";

interface Case {
  heading: string;
  shown?: SavedCase;
  problem?: string;
}

const byId = (id: string) => document.getElementById(id) as HTMLElement;
const listed = () => [
  ...document.querySelectorAll<HTMLAnchorElement>("#aw-index tr:not([hidden]) a"),
];

export function showReview(): void {
  const [front, place] = [byId("aw-front"), byId("aw-case")];
  let close: (() => void) | undefined;
  let last = "";
  const follow = async () => {
    const { hash } = location;
    const packed = document.getElementById(`aw-data-${hash.match(/^#case-(\d+)$/)?.[1]}`);
    const opened = packed && (await unpack<Case>(packed.textContent ?? ""));
    if (hash !== location.hash) return;
    close?.();
    front.hidden = Boolean(opened);
    render(opened && <Around opened={opened} hash={hash} />, place);
    close = opened?.shown && mount(place, <SavedAnchor {...opened.shown} />)[1];
    if (opened) scrollTo(0, 0);
    (opened ? place.querySelector("h1") : listed().find((link) => link.hash === last))?.focus();
    last = hash;
  };
  enliven(byId("aw-index"));
  addEventListener("hashchange", follow);
  follow();
  printListedCases(front);
}

function Around({ opened, hash }: { opened: Case; hash: string }) {
  const links = listed();
  const at = links.findIndex((link) => link.hash === hash);
  const [previous, next] = [links[at - 1], links[at + 1]];
  return (
    <header>
      <nav>
        <a href="#aw-index">All cases</a>
        {previous && <a href={previous.hash}>‹ Previous</a>}
        {next && <a href={next.hash}>Next ›</a>}
      </nav>
      <h1 tabIndex={-1}>{opened.heading}</h1>
      {opened.problem && <p>{opened.problem}</p>}
    </header>
  );
}

/** From the front page, paper gets every case that the index lists, in its order. */
function printListedCases(front: HTMLElement): void {
  const printed = document.createElement("div");
  front.after(printed);
  addEventListener("beforeprint", () => {
    if (front.hidden) return;
    const all = document.createElement("template");
    all.innerHTML = document.querySelector("noscript")?.textContent ?? "";
    printed.replaceChildren(
      ...listed().flatMap((link) => all.content.getElementById(link.hash.slice(1)) ?? []),
    );
  });
  addEventListener("afterprint", () => printed.replaceChildren());
}
