import { Fragment } from "preact";
import { useState } from "preact/hooks";
import type { Piece, Sample, SampleGroup, SampleSet, TableView } from "../description";
import { useSection, useSession } from "../state/session";
import { Breakable } from "./Breakable";
import { capitalised, Fold, Scroller, Switch } from "./controls";
import { Thumbnail } from "./Picture";
import { excerpt } from "./Words";

type Side = "flips" | "holds";

const SIDES: Side[] = ["flips", "holds"];
const SYMBOLS = { flips: "◆", holds: "●" };

export function Samples() {
  const { view, kernel } = useSession();
  const wantsReal = kernel?.hasReal && kernel.showing === "real";
  const chosen = (wantsReal && kernel.real) || view.samples[0];
  if (!chosen) return null;
  return (
    <div class="aw-section aw-samples aw-fades">
      <div class="aw-toolbar">
        <b>
          {capitalised(chosen.label)} {view.noun}s that meet the rule
        </b>
        {chosen.name === "real" && <span class="aw-quiet">Shown here only, and never saved.</span>}
        {kernel?.hasReal && (
          <Switch
            label="Examples"
            options={["made-up", "real"]}
            chosen={wantsReal ? "real" : "made-up"}
            choose={(label) => kernel.setShowing(label === "real" ? "real" : "perturbed")}
          />
        )}
      </div>
      {view.instance.kind === "table" ? (
        <Rows instance={view.instance} chosen={chosen} outcome={view.outcome} />
      ) : (
        <div class={`aw-lists aw-${view.instance.kind}s`}>
          {SIDES.map((side) => (
            <List key={side} side={side} group={chosen[side]} />
          ))}
        </div>
      )}
    </div>
  );
}

function useGroup(side: Side, group: SampleGroup) {
  const [isOpen, toggle] = useSection(side);
  const few = group.samples[0]?.picture ? 4 : 2;
  const heading = (
    <span class="aw-group">
      <b class={group.samples.length ? `aw-${side}` : undefined}>
        <span aria-hidden="true">{SYMBOLS[side]} </span>
        {group.title}
      </b>{" "}
      <span class="aw-quiet">{group.note}</span>{" "}
      {group.samples.length > few && (
        <Fold isOpen={isOpen} toggle={toggle}>
          {isOpen ? "Show fewer" : "Show more"}
          <span class="aw-spoken"> {side}</span>
        </Fold>
      )}
    </span>
  );
  return { heading, samples: isOpen ? group.samples : group.samples.slice(0, few) };
}

function Prediction({ side, text }: { side: Side; text: string }) {
  return (
    <span class={`aw-prediction aw-${side}`} title={text}>
      <span aria-hidden="true">{SYMBOLS[side]} </span>
      {text}
    </span>
  );
}

function Rows(props: { instance: TableView; chosen: SampleSet; outcome: string }) {
  const { instance, chosen } = props;
  return (
    <>
      <Scroller label="Example rows">
        <table>
          <thead>
            <tr>
              <th scope="col">prediction</th>
              <th scope="col">
                <span class="aw-spoken">note</span>
              </th>
              {instance.headings.map(({ name, in_rule }, index) => (
                <th key={index} scope="col" title={name} class={in_rule ? "aw-holds" : undefined}>
                  <Breakable text={name} />
                </th>
              ))}
            </tr>
          </thead>
          <tbody>
            <tr class="aw-pinned">
              <td>
                <Prediction side="holds" text={props.outcome} />
              </td>
              <th scope="row">this row</th>
              {instance.pieces.map(cell)}
            </tr>
          </tbody>
          {SIDES.map((side) => (
            <RowGroup
              key={side}
              side={side}
              group={chosen[side]}
              span={instance.pieces.length + 2}
            />
          ))}
        </table>
      </Scroller>
      {instance.note && <p class="aw-quiet">{instance.note}</p>}
    </>
  );
}

function RowGroup({ side, group, span }: { side: Side; group: SampleGroup; span: number }) {
  const { heading, samples } = useGroup(side, group);
  return (
    <tbody class={`aw-${side}-rows`}>
      <tr>
        <td colSpan={span}>{heading}</td>
      </tr>
      {samples.map((sample, index) => (
        <tr key={index} class="aw-sample">
          <td>
            <Prediction side={side} text={sample.prediction} />
          </td>
          <td>
            {sample.unseen && (
              <span class="aw-unseen" title={sample.unseen}>
                unseen<span class="aw-spoken">: {sample.unseen}</span>
              </span>
            )}
          </td>
          {sample.pieces.map(cell)}
        </tr>
      ))}
    </tbody>
  );
}

function cell(piece: Piece, index: number) {
  return (
    <td key={index} class={piece.mark && "aw-changed"} title={piece.text}>
      {piece.missing ? <i>{piece.text}</i> : piece.text}
    </td>
  );
}

function List({ side, group }: { side: Side; group: SampleGroup }) {
  const { heading, samples } = useGroup(side, group);
  return (
    <div class={`aw-${side}-rows`}>
      {heading}
      <ul>
        {samples.map((sample, index) => (
          <li key={index} class="aw-sample">
            <Content sample={sample} />
            <Prediction side={side} text={sample.prediction} />
          </li>
        ))}
      </ul>
    </div>
  );
}

function Content({ sample }: { sample: Sample }) {
  const [isWhole, setWhole] = useState(false);
  if (sample.picture) return <Thumbnail picture={sample.picture} />;
  const tags = { kept: "mark", changed: "ins", dropped: "del" } as const;
  return (
    <span>
      <span dir="auto">
        {excerpt(sample.pieces, isWhole, ({ text, mark, was }, index) => {
          const Tag = mark ? tags[mark] : "span";
          return (
            <Fragment key={index}>
              {was && <del>{was}</del>}
              <Tag>{text}</Tag>
            </Fragment>
          );
        })}
      </span>{" "}
      <span class="aw-why aw-quiet">
        {sample.note}{" "}
        {sample.pieces.some((piece) => piece.folded && piece.text) && (
          <Fold isOpen={isWhole} toggle={() => setWhole(!isWhole)}>
            {isWhole ? "Show less" : "Open whole"}
          </Fold>
        )}
      </span>
    </span>
  );
}
