// What happened in this trial?

/** @type {Record<string, string>} */
const ORIGINS = {
  added: "Imported, not measured in this study",
  unknown: "Missing from the store",
  start: "Chosen by a user",
  sobol: "From the Sobol sequence",
  random: "Drawn at random",
  grid: "From the grid",
  ei: "Chosen by expected improvement",
  thompson: "Chosen by Thompson sampling",
};

/** @param {TrialView["attempts"]} attempts */
function attemptsCard(attempts) {
  const rows = attempts.map((it) => [it.worker, pill(it.fate), moment(it.started), lasting(it.seconds)]);
  const failures = attempts.flatMap(({ failure }) =>
    failure ? [el("p", {}, el("strong", {}, failure[0])), logBlock(failure[1])] : [],
  );
  const stops = attempts.flatMap(({ stopReason }) => (stopReason ? [el("p", {}, sentence(stopReason))] : []));
  return (
    attempts.length > 0 &&
    card("Attempts", [], plainTable(["Worker", "Outcome", "Started", "#Took"], rows), ...failures, ...stops)
  );
}

/** @type {(study: Study) => Page} */
function trialPage({ objectives }) {
  const id = Number(route().id);
  const [head, results, attempts] = [el("div.row"), el("div.stack"), el("div.stack")];
  const charts = objectives.map(({ name }) => chart(`Learning curve of ${name}`, 240));
  const curveCard = card("Learning curve", [], el("div.pair", {}, ...charts));
  curveCard.hidden = true;
  const refresh = async (/** @type {Study} */ study) => {
    /** @type {TrialView} */
    const { settings, state, origin, infeasible, isBest, curves, ...trial } = await look({ view: "trial", id });
    const again =
      login.mayChange && el("button", { onclick: () => openQueueForm(study, settings) }, "Queue a variation");
    const neighbours = [id > 1 && trialLink(id - 1, "← Previous"), id < study.total && trialLink(id + 1, "Next →")];
    const standing = [
      pill(state),
      infeasible && pill("infeasible"),
      isBest && pill("best", objectives.length > 1 ? "on the front" : "best"),
    ];
    const how = el("span.note.grow", {}, ORIGINS[origin] ?? `Chosen by ${origin}`);
    fill(head, el("h1", {}, `Trial ${id}`), ...standing, how, ...neighbours, stopButton(id, state), again);
    const metrics = namedValues(
      settings.metrics.map(([name, value]) => [name, el("span", { title: value }, short(value, 7))]),
    );
    fill(
      results,
      settings.metrics.length > 0 && card("Results", [], metrics),
      card("Settings", [], settingsBlock(settings)),
    );
    fill(attempts, attemptsCard(trial.attempts));
    curveCard.hidden = !curves.some((curve) => curve.length);
    for (const [index, curve] of curveCard.hidden ? [] : curves.entries()) {
      const scale = new Scale(
        curve.map((it) => it[1]),
        objectives[index],
      );
      const line = {
        x: curve.map((it) => it[0]),
        y: curve.map((it) => it[1]),
        mode: curve.length > 60 ? "lines" : "lines+markers",
        line: { color: colour("accent") },
        hoverinfo: "x+y",
      };
      const end = curve
        .slice(state === "stopped" ? -1 : curve.length)
        .map(([x, y]) => ({ id, x, y, text: "stopped here" }));
      const xaxis = stepAxis(study);
      await draw(charts[index], [line, marks("", end, { symbol: "x", size: 12, color: colour("stopped") })], {
        xaxis,
        yaxis: scale.axis(),
      });
    }
  };
  return { node: el("div.stack", {}, head, results, curveCard, attempts), refresh };
}
