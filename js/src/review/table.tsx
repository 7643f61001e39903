// Sorting and searching the index of a review, which view/review.py has already written.
import { render } from "preact";
import { useState } from "preact/hooks";

const collator = new Intl.Collator(undefined, { numeric: true });

export function enliven(index: HTMLElement): void {
  const table = index.querySelector("table") as HTMLTableElement;
  const body = table.tBodies[0] as HTMLTableSectionElement;
  const rows = [...body.rows];
  const headings = [...table.querySelectorAll("thead th")];
  for (const [column, heading] of headings.entries()) {
    const sort = () => {
      const sign = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
      for (const other of headings) other.removeAttribute("aria-sort");
      heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
      body.append(...rows.toSorted((a, b) => compare(a.cells[column], b.cells[column], sign)));
    };
    const name = heading.textContent;
    heading.replaceChildren();
    render(
      <button type="button" onClick={sort}>
        {name}
      </button>,
      heading,
    );
  }
  const holder = document.createElement("p");
  index.before(holder);
  render(<Search rows={rows} />, holder);
}

/** Cells with nothing to sort by go last, either way. */
function compare(a: HTMLElement | undefined, b: HTMLElement | undefined, sign: number): number {
  const [x, y] = [a?.dataset.number, b?.dataset.number];
  if (x || y) return x && y ? sign * (Number(x) - Number(y)) : x ? -1 : 1;
  const [s, t] = [a?.textContent, b?.textContent];
  return s && t ? sign * collator.compare(s, t) : Number(!s) - Number(!t);
}

/** In lower case, and without the commas in numbers. */
const plain = (text: string) =>
  text
    .trim()
    .toLowerCase()
    .replace(/(?<=\d),(?=\d{3})/g, "");

function Search({ rows }: { rows: HTMLTableRowElement[] }) {
  const [found, setFound] = useState(rows.length);
  const search = (query: string) => {
    const names = rows.map((row) => row.cells[0]?.dataset);
    const keys = names.map((name) => JSON.parse(name?.keys ?? "[]").map(plain) as string[]);
    const isKey = (text: string) => keys.some((own) => own.includes(text));
    const whole = plain(query).replace(/^(case |no\. ?|#)(?=.)/, "");
    const terms = whole && isKey(whole) ? [whole] : whole.split(/\s+/).filter(Boolean);
    for (const [place, row] of rows.entries()) {
      const cells = [...row.cells].map((cell) => cell.title || cell.textContent);
      const text = plain([...cells, names[place]?.values].join(" "));
      // A prediction, number or flag finds only its own cases, though others may mention it.
      const has = (term: string) =>
        isKey(term) ? keys[place]?.includes(term) : text.includes(term);
      row.hidden = !terms.every(has);
    }
    setFound(rows.filter((row) => !row.hidden).length);
  };
  return (
    <>
      <input
        type="search"
        aria-label="Search the cases"
        placeholder="A prediction, number, ID, value, or “wrong”"
        onInput={(event) => search(event.currentTarget.value)}
      />
      <span role="status">{found < rows.length && `${found} of ${rows.length} cases match.`}</span>
    </>
  );
}
