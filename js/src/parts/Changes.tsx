import { useSession } from "../state/session";

/** The counterfactuals. Trying one changes the row, which the headline offers to restore. */
export function Changes() {
  const { view, findings, kernel } = useSession();
  if (!findings?.changes) return null;
  const { found, note } = findings.changes;
  return (
    <div class="aw-section aw-fades aw-counterfactuals">
      <p>
        <b>What would change it</b> <span class="aw-quiet">{note}</span>{" "}
        {kernel && view.what_if && (
          <button
            type="button"
            class="aw-link"
            onClick={() => kernel.edit({ type: "reset", what: "changes" })}
          >
            Undo the changes
          </button>
        )}
      </p>
      <ul>
        {found.map(({ differences, outcome }, choice) => (
          <li key={choice}>
            <span>
              {differences.map((each, place) => (
                <span key={each.name}>
                  {place > 0 && " and "}
                  {each.name} <s class="aw-quiet">{each.old}</s> → <b>{each.new}</b>
                </span>
              ))}
            </span>
            <b class="aw-flips">{outcome}</b>
            {kernel && (
              <button
                type="button"
                class="aw-link"
                onClick={() => kernel.edit({ type: "try", choice })}
              >
                Try it
              </button>
            )}
          </li>
        ))}
      </ul>
    </div>
  );
}
