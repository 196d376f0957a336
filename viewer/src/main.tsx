import { type FunctionComponent, render } from "preact";
import { ComparePanel } from "./compare/ComparePanel";
import { followAddress, select } from "./data/address";
import { info } from "./data/scope";
import { followState, goToAddressedFrame, hasFrames, isLoaded, tab, tabs } from "./data/session";
import { FlamePanel } from "./flame/FlamePanel";
import { Header, Notice } from "./frames/Header";
import { Strip } from "./frames/Strip";
import { PlotsPanel } from "./plots/PlotsPanel";
import "./styles/index.css";
import { TablesPanel } from "./tables/TablesPanel";
import { Timeline } from "./timeline/Timeline";
import { losses } from "./ui/format";
import { KeyList, listenToKeys } from "./ui/keys";
import { KeptFrames } from "./ui/LeftOut";
import { Tooltip } from "./ui/Tooltip";
import { Hang } from "./why/Groups";
import { Why } from "./why/Why";

const PANELS: Partial<Record<string, FunctionComponent>> = {
  timeline: Timeline,
  flame: FlamePanel,
  tables: TablesPanel,
  plots: PlotsPanel,
  compare: ComparePanel,
};

function Tabs() {
  const about = info.use({});
  const lost = losses(about?.lost);
  return (
    <nav role="tablist">
      {tabs.value.map(([key, text]) => (
        <button
          key={key}
          role="tab"
          aria-selected={key === tab.value}
          onClick={() => select({ tab: key, sort: null, reverse: null })}
        >
          {text}
        </button>
      ))}
      <span class="spacer" />
      <KeptFrames detail={about?.detail} />
      {lost && <span class="bad">This capture has {lost}</span>}
    </nav>
  );
}

function Capture() {
  const Panel = PANELS[tab.value] ?? FlamePanel;
  return (
    <>
      <Hang isStuck />
      {hasFrames.value && <Strip />}
      <main>
        <div class="panel">
          <Tabs />
          <Panel />
        </div>
        {hasFrames.value && tab.value === "timeline" && <Why />}
      </main>
    </>
  );
}

function App() {
  return (
    <>
      <Header />
      <Notice />
      {isLoaded.value && <Capture />}
      <KeyList />
      <Tooltip />
    </>
  );
}

followAddress(goToAddressedFrame);
listenToKeys();
void followState();
render(<App />, document.body);
