import { Query } from "../data/query";
import type { Flame } from "../data/replies";
import { scopeParams } from "../data/scope";
import { ChosenName } from "../ui/ChosenName";
import { Download, Search } from "../ui/controls";
import { Coverage } from "../ui/LeftOut";
import { ScopeChoice, SeriesChoice, ThreadChoice, Toolbar } from "../ui/Toolbar";
import { FlameGraph } from "./FlameGraph";

const flame = new Query<Flame>("flame", { restMs: 250 });

export function FlamePanel() {
  return (
    <section aria-label="Flame graph">
      <Toolbar>
        <Search />
        <ChosenName />
        <span class="spacer" />
        <SeriesChoice shown={flame.reply.value?.of} />
        <ThreadChoice />
        <ScopeChoice />
        <Download route="stats" params={{ ...scopeParams.value, view: "tree" }} />
      </Toolbar>
      <Coverage detail={flame.reply.value?.detail} />
      <FlameGraph query={flame} params={scopeParams.value} />
      <footer>Click a box to zoom to it, and one above it to go back.</footer>
    </section>
  );
}
