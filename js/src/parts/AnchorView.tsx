import type { FindingsView, PathPart, View } from "../description";
import { useLiveSession } from "../state/live";
import type { AnchorTraits, Model } from "../state/model";
import { useSavedSession } from "../state/saved";
import { type Session, SessionContext } from "../state/session";
import { Changes } from "./Changes";
import { useKeptFocus } from "./focus";
import { Gauges } from "./Gauges";
import { Headline } from "./Headline";
import { Ladder } from "./Ladder";
import { Notes } from "./Notes";
import { Picture } from "./Picture";
import { Samples } from "./Samples";
import { Toolbar } from "./Toolbar";
import { Tradeoff } from "./Tradeoff";
import { Words } from "./Words";

export function LiveAnchor({ model }: { model: Model<AnchorTraits> }) {
  return <AnchorView session={useLiveSession(model)} />;
}

export function SavedAnchor(props: {
  view: View;
  path?: PathPart;
  findings?: FindingsView | null;
}) {
  return <AnchorView session={useSavedSession(props.view, props.path, props.findings)} />;
}

function AnchorView({ session }: { session: Session }) {
  const { instance, status } = session.view;
  const card = useKeptFocus();
  return (
    <SessionContext.Provider value={session}>
      <div
        ref={card}
        tabIndex={-1}
        class={`aw-card aw-${status}`}
        data-behind={session.isBehind}
        aria-busy={Boolean(session.kernel?.activity)}
      >
        <div class="aw-section">
          <Toolbar />
          <Headline />
        </div>
        <div class="aw-section aw-figures">
          <Gauges />
          {session.saved?.length !== 1 && <Tradeoff />}
        </div>
        <div class={`aw-section aw-fades aw-instance-${instance.kind}`}>
          {instance.kind === "text" && <Words instance={instance} />}
          {instance.kind === "image" && <Picture instance={instance} />}
          <Ladder />
          {instance.kind === "image" && <Samples />}
        </div>
        <Changes />
        {instance.kind !== "image" && <Samples />}
        <Notes />
      </div>
    </SessionContext.Provider>
  );
}
