import type { FindingsView, PathPart, View } from "../description";
import { useLiveSession } from "../state/live";
import type { AnchorTraits, Model } from "../state/model";
import { useSavedSession } from "../state/saved";
import { type Session, SessionContext } from "../state/session";
import { Changes } from "./Changes";
import { useKeptFocus } from "./focus";
import { Gauges } from "./Gauges";
import { Headline } from "./Headline";
import { Notes } from "./Notes";
import { Picture } from "./Picture";
import { Samples } from "./Samples";
import { Steps } from "./Steps";
import { Toolbar } from "./Toolbar";
import { Tradeoff } from "./Tradeoff";
import { WayBack } from "./WayBack";
import { Words } from "./Words";

export function LiveAnchor({ model }: { model: Model<AnchorTraits> }) {
  const session = useLiveSession(model);
  return session && <AnchorView session={session} />;
}

export interface SavedCase {
  view: View;
  path?: PathPart;
  findings?: FindingsView | null;
}

export function SavedAnchor(props: SavedCase) {
  return <AnchorView session={useSavedSession(props.view, props.path, props.findings)} />;
}

/** Inside a summary, it is the summary that saves the report. */
export function AnchorView({ session, isInside }: { session: Session; isInside?: boolean }) {
  const { instance, status } = session.view;
  const card = useKeptFocus();
  return (
    <SessionContext.Provider value={session}>
      <div
        ref={card}
        tabIndex={-1}
        class={`aw-card aw-${status}`}
        data-behind={session.isBehind}
        aria-busy={Boolean(session.kernel?.channel.activity)}
      >
        <div class="aw-section">
          <Toolbar canSave={!isInside} />
          <Headline />
          <WayBack />
        </div>
        <div class="aw-section aw-figures">
          <Gauges />
          {session.saved?.length !== 1 && <Tradeoff />}
        </div>
        <div class={`aw-section aw-fades aw-instance-${instance.kind}`}>
          {instance.kind === "text" && <Words instance={instance} />}
          {instance.kind === "image" && <Picture instance={instance} />}
          <Steps />
          {instance.kind === "image" && <Samples />}
        </div>
        <Changes />
        {instance.kind !== "image" && <Samples />}
        <Notes />
      </div>
    </SessionContext.Provider>
  );
}
