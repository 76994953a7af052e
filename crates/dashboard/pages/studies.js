// The list of studies.

/** @param {Overview} study */
function bestWords({ objectives, bestCount, bestImported }) {
  if (objectives[0].best == null) return "–";
  return objectives.length > 1
    ? `a front of ${counted(bestCount, "trial")}`
    : `${objectives[0].name} = ${short(objectives[0].best)}${bestImported ? " (imported)" : ""}`;
}

/** @param {Overview} study */
const doneWords = ({ done, budget }) => counted(done) + (budget == null ? "" : ` of ${counted(budget)}`);

/** @param {HTMLElement} node */
async function showStudies(node) {
  /** @type {Overview[]} */
  const studies = await post("studies");
  const row = (/** @type {Overview} */ study) => [
    el("a.strong", { href: address({ study: study.name }) }, study.name),
    pill(study.state),
    doneWords(study),
    study.budget != null && meter(study.done / study.budget, doneWords(study)),
    counted(study.counts.running),
    counted(study.counts.failed),
    bestWords(study),
  ];
  const table = plainTable(["Study", "State", "#Done", "Budget", "#Running", "#Failed", "Best"], studies.map(row));
  fill(
    node,
    card(
      "Studies",
      [],
      studies.length ? table : empty("There are none yet. `krige create FILE` or `krige run` makes one."),
    ),
  );
}
