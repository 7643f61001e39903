// A view lives in a shadow root, which none of the host's selectors can reach.
import { type ComponentChild, render } from "preact";
import styles from "../styles/index.css?inline";
import { keepKeys } from "./keys";

/** Returns the view's element in the page, and the function that removes it. */
export function mount(parent: HTMLElement, content: ComponentChild): [HTMLElement, () => void] {
  const host = document.createElement("div");
  const sheet = document.createElement("style");
  const root = document.createElement("div");
  const holder = document.createElement("div");
  host.className = "aw-host";
  sheet.textContent = styles;
  root.className = "aw";
  root.append(holder);
  host.attachShadow({ mode: "open" }).append(sheet, root);
  parent.append(host);
  const releaseKeys = keepKeys(host);
  render(content, holder);
  return [
    host,
    () => {
      render(null, holder);
      releaseKeys();
      host.remove();
    },
  ];
}
