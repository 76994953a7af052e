// How is it going?

/** @type {(study: Study, outlook: Outlook) => [string, string]} */
function outlookWords(study, { verdict, recent, gain }) {
  const last = `The last ${counted(recent, "result")}`;
  const gained =
    study.objectives.length > 1 ? `${last} hold ${counted(gain)} of the front` : `${last} gained ${short(gain, 2)}`;
  /** @type {Record<string, [string, string]>} */
  const words = {
    early: ["Too early to say", "It takes a few more results"],
    likely: ["Likely to pay", gained],
    slight: ["Only a little", gained],
    unlikely: ["Unlikely to pay", `${last} gained nothing`],
  };
  return words[verdict];
}

/** @param {Study} study */
function bestTile({ objectives, best, bestCount, bestImported, counts, target }) {
  const title = objectives.length > 1 ? "Pareto front" : `Best ${objectives[0].name}`;
  if (!best)
    return tile(title, "–", counts.completed ? "No trial has kept the constraints yet" : "No trial has completed yet");
  if (objectives.length > 1)
    return tile(
      title,
      counted(bestCount, "trial"),
      el("a", { href: pageAddress("trials") }, "See the front"),
      bestImported && "It holds imported results",
    );
  const estimate = best.estimate[0]?.[1];
  return tile(
    title,
    short(objectives[0].best ?? NaN, 6),
    el("span", {}, trialLink(best.id, `Trial ${best.id}`), target != null && `; the target is ${short(target)}`),
    best.imported && "Imported, not measured in this study",
    estimate && `Without its luck, an estimated ${short(estimate.mean)} ± ${short(estimate.spread, 2)}`,
  );
}

/** @type {(study: Study) => Child} */
function computeTile({ computeSpent, computeLeft }) {
  // Compute is bought by the hour, not by the day.
  const words = (/** @type {number} */ seconds) =>
    seconds < 86400 ? lasting(seconds) : `${counted(Math.round(seconds / 3600))} h`;
  if (computeLeft == null)
    return computeSpent > 0 && tile("Compute spent", words(computeSpent), "by all trials together");
  const share = meter(computeSpent / (computeSpent + computeLeft), "Share of the compute limit");
  return tile("Compute spent", words(computeSpent), share, `${words(computeLeft)} left`);
}

/** @type {(study: Study, progress: Progress) => Child[]} */
function progressTiles(study, { elapsed, left, outlook }) {
  const states = Object.entries(study.counts).filter(([state, count]) => count && state !== "completed");
  const spent =
    elapsed == null
      ? "No trial has run here yet"
      : `${lasting(elapsed)} so far${study.counts.running ? "" : "; nothing is running"}`;
  return [
    bestTile(study),
    tile(
      "Trials done",
      doneWords(study),
      study.budget != null && meter(study.done / study.budget, "Share of the budget"),
      states.map(([state, count]) => `${counted(count)} ${state}`).join(", "),
    ),
    study.state === "finished" && elapsed != null
      ? tile("Time taken", lasting(elapsed), sentence(study.reason))
      : tile("Time left", left == null ? "–" : `about ${lasting(Math.ceil(left))}`, spent),
    computeTile(study),
    tile("More trials?", ...outlookWords(study, outlook)),
  ];
}

/** @type {(node: HTMLElement, study: Study, objective: Objective, series: Series, elapsed: number | null) => Promise<void>} */
function drawHistory(node, study, objective, series, elapsed) {
  const [unit, , unitName] = timeUnit(elapsed ?? 0);
  const records = elapsed == null ? series.byTrial : series.byTime;
  // Values from part of the way would squeeze the final ones.
  const final = series.dots.filter((dot) => dot[3] !== "stopped");
  const basis = final.length >= 5 && scaleMode !== "whole" ? final : series.dots;
  const scale = new Scale(
    [...basis, ...records.slice(-1)].map((dot) => dot[2]),
    objective,
  );
  const point = (/** @type {Dot} */ [id, seconds, value]) => ({
    id,
    x: elapsed == null ? id : (seconds ?? 0) / unit,
    y: scale.shown(value),
    text: `${inert(objective.name)} = ${short(value)}`,
  });
  const dots = (/** @type {string} */ name, /** @type {Dot[]} */ some, /** @type {object} */ marker) =>
    marks(name, some.map(point), { symbol: some.map((dot) => scale.symbol(dot[2])), ...marker });
  const kinds = ["stopped", "infeasible", "completed"].map((kind) =>
    dots(
      kind,
      series.dots.filter((dot) => dot[3] === kind && !(kind === "stopped" && scale.isBeyond(dot[2]))),
      { color: colour(kind === "completed" ? "dot" : kind), opacity: 0.75 },
    ),
  );
  const steps = records.map(point);
  const end = steps.slice(-1).map((last) => ({ ...last, x: elapsed == null ? study.total : elapsed / unit }));
  const line = { shape: "hv", color: colour("accent"), width: 2.5 };
  const best = {
    name: "best so far",
    mode: "lines",
    x: [...steps, ...end].map((it) => it.x),
    y: [...steps, ...end].map((it) => it.y),
    line,
    hoverinfo: "skip",
  };
  const xaxis = axis(elapsed == null ? "trial" : `${unitName} of running`, {
    showgrid: false,
    showline: true,
    rangemode: "nonnegative",
    exponentformat: "none",
  });
  const leaders = { ...dots("", records, { color: colour("accent"), size: 6 }), showlegend: false };
  return draw(node, [...kinds, best, leaders], { xaxis, yaxis: scale.axis(), showlegend: true });
}

/** @param {Study} study */
const boundNotices = ({ bounds }) =>
  bounds.length > 0 &&
  el(
    "p.notice",
    {},
    el("strong", {}, "On a bound. "),
    "The best trial has ",
    bounds
      .slice(0, 8)
      .map(({ name, side, bound }) => `${name} at its ${side} end (${short(bound)})`)
      .join(", "),
    bounds.length > 8 && ` and ${bounds.length - 8} more`,
    ". Better values may lie beyond: widen the range in the study file, and run ",
    el("code", {}, "krige update"),
    ".",
  );

/** @type {(pairs: [string, Child][]) => HTMLElement} */
const namedValues = (pairs) =>
  el(
    "dl.values",
    {},
    ...pairs.map(([name, value]) => el("div", {}, el("dt", { title: name }, name), el("dd", {}, value))),
  );

/** @param {Settings} settings */
function settingsBlock({ params, args, overrides }) {
  const json = `{${params.map(([name, , value]) => `${JSON.stringify(name)}: ${value}`).join(", ")}}`;
  const brief = (/** @type {string[]} */ [, text, value]) =>
    Number.isFinite(Number(value)) ? short(Number(value)) : text;
  const values = namedValues(params.map((param) => [param[0], brief(param)]));
  return el("div", {}, values, copyable("arguments", args), copyable("overrides", overrides), copyable("JSON", json));
}

/** @type {(study: Study) => Page} */
function progressPage({ objectives }) {
  const [tiles, notices, settings] = [el("div.tiles"), el("div.stack"), el("div.stack")];
  const rows = objectives.map(({ name }, index) => {
    const [charts, sampled] = [[chart(`${name} by trial`), chart(`${name} by time`)], el("span.note")];
    const node = card(
      `${name} by trial and by time`,
      [sampled, !index && scalePicker(refreshNow)],
      el("div.pair", {}, ...charts),
    );
    return { charts, sampled, node };
  });
  const waiting = card("Results", [], empty("They will be drawn here as they come in."));
  waiting.hidden = true;
  const refresh = async (/** @type {Study} */ study) => {
    /** @type {Progress} */
    const progress = await look({ view: "progress" });
    fill(tiles, ...progressTiles(study, progress));
    fill(notices, boundNotices(study));
    const title = objectives.length > 1 ? `The front's best in ${objectives[0].name}` : "Best settings";
    fill(
      settings,
      study.best && card(title, [trialLink(study.best.id, `Trial ${study.best.id}`)], settingsBlock(study.best)),
    );
    waiting.hidden = progress.series.some((series) => series.count);
    for (const [index, { charts, sampled, node }] of rows.entries()) {
      const series = progress.series[index];
      node.hidden = !series.count;
      charts[1].hidden = progress.elapsed == null;
      fill(
        sampled,
        series.dots.length < series.count && `dots for ${counted(series.dots.length)} of ${counted(series.count)}`,
      );
      if (series.count) await drawHistory(charts[0], study, objectives[index], series, null);
      if (series.count && progress.elapsed != null)
        await drawHistory(charts[1], study, objectives[index], series, progress.elapsed);
    }
  };
  return { node: el("div.stack", {}, tiles, waiting, ...rows.map((row) => row.node), settings, notices), refresh };
}
