const LONG = 18; // characters
// After a separator, or before a capital in camelCase. Never inside a number.
const JOINTS = /(?<=_(?!_)|[./](?=[a-zA-Z]))|(?<=[a-z])(?=[A-Z])/;

/** Text whose long names wrap at their joints. None is cut, since two may differ anywhere. */
export function Breakable({ text, over = LONG }: { text: string; over?: number }) {
  if (text.length <= over) return <>{text}</>;
  const jointed = (word: string) =>
    word.split(JOINTS).map((part, place) => [place > 0 && <wbr key={place} />, part]);
  return (
    <span class="aw-long">
      {text
        .split(new RegExp(`(\\S{${over + 1},})`))
        .map((run, at) => (at % 2 ? jointed(run) : run))}
    </span>
  );
}
