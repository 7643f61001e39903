import type { ComponentChildren } from "preact";
import type { Piece, TextView } from "../description";
import { useSection, useSession } from "../state/session";
import { Fold } from "./controls";
import { useRovingToggles } from "./roving";

/** The pieces that are in sight, with one ellipsis for each folded stretch. */
export function excerpt(
  pieces: Piece[],
  isWhole: boolean,
  draw: (piece: Piece, index: number) => ComponentChildren,
) {
  return pieces.map((piece, index) => {
    if (!piece.folded || (isWhole && piece.text)) return draw(piece, index);
    return pieces[index - 1]?.folded ? null : <span class="aw-quiet"> … </span>;
  });
}

/** The explained text, with the rule's words highlighted. */
export function Words({ instance }: { instance: TextView }) {
  const { kernel } = useSession();
  const [isWhole, toggleWhole] = useSection("text");
  const inSight = instance.pieces.filter((piece) => isWhole || !piece.folded);
  const asToggle = useRovingToggles(
    (feature) => kernel?.edit({ type: "toggle", feature }),
    inSight.flatMap(({ feature }) => feature ?? []),
  );
  return (
    <div>
      <p dir="auto" class="aw-words">
        {excerpt(instance.pieces, isWhole, ({ text, feature, mark }) => {
          if (feature === undefined) return text;
          const toggle = kernel ? asToggle(feature, Boolean(mark)) : {};
          return (
            <span key={feature} class={mark ? "aw-word aw-kept" : "aw-word"} {...toggle}>
              {text}
            </span>
          );
        })}
      </p>
      <p class="aw-quiet">
        {instance.pieces.some((piece) => piece.folded) && (
          <Fold isOpen={isWhole} toggle={toggleWhole}>
            {isWhole ? "Show only the rule's words" : "Show the whole text"}
          </Fold>
        )}{" "}
        {kernel && "Click a word to add it to the rule or take it out."}
      </p>
    </div>
  );
}
