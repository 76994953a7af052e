// The answers of src/views. The scripts here share one scope, in the order of src/page.rs.

declare const Plotly: any;

type Child = Node | string | number | null | undefined | false;
type Cell = string | number | null;
type Route = Record<string, string>;
/** `refresh` fetches the page's views, and draws them into `node`. */
type Page = { node: HTMLElement; refresh: (study: Study) => Promise<void> };

type Objective = { name: string; maximize: boolean; best: number | null };
type Param = {
  name: string;
  type: "float" | "int" | "choice";
  conditional: boolean;
  low: number;
  high: number;
  log?: boolean;
  /** Of a choice: as JSON, and as a command line has them. */
  values: string[];
  labels: string[];
};
type Settings = {
  id: number;
  imported: boolean;
  params: [name: string, text: string, json: string][];
  metrics: [string, number][];
  estimate: [string, { mean: number; spread: number }][];
  args: string;
  overrides: string;
};
type Overview = {
  name: string;
  state: string;
  reason: string;
  budget: number | null;
  counts: Record<"queued" | "running" | "completed" | "stopped" | "failed" | "lost" | "added", number>;
  done: number;
  waiting: number;
  fallback: string | null;
  bestCount: number;
  bestImported: boolean;
  computeSpent: number;
  computeLeft: number | null;
  objectives: Objective[];
};
type Study = Overview & {
  params: Param[];
  total: number;
  target: number | null;
  step: string | null;
  best: Settings | null;
  bounds: { name: string; side: string; bound: number }[];
};

type Dot = [id: number, seconds: number | null, value: number, standing: string];
type Series = { count: number; dots: Dot[]; byTrial: Dot[]; byTime: Dot[] };
type Outlook = { verdict: "early" | "likely" | "slight" | "unlikely"; recent: number; gain: number };
type Progress = { series: Series[]; elapsed: number | null; left: number | null; outlook: Outlook };

type Slice = {
  param: number;
  through: number;
  at: number;
  curve: [x: number, mean: number, low: number, high: number][];
};
type Model = {
  absent: string | null;
  importance: [param: number, share: number][];
  slices: Slice[];
  shown: number[];
  count: number;
  /** Best first, each with its place on the axis of every parameter in `shown`. */
  trials: [id: number, value: number, places: (number | null)[]][];
};
type Contour = { through: number; x: number[]; y: number[]; z: number[][] } | null;

type WorkerRow = { name: string } & Record<
  "slots" | "attempts" | "running" | "failed" | "lapsed" | "busy" | "present",
  number
>;
type Cause = {
  count: number;
  reason: string;
  lastLine: string;
  logs: { trial: number; worker: string; log: string }[];
};
type Cluster = Record<"workerCount" | "busy" | "present" | "elapsed" | "lapseCount" | "lapsedSeconds", number> & {
  workers: WorkerRow[];
  running: number[];
  slots: number[];
  lanes: { worker: string; slot: number; bars: [trial: number, start: number, seconds: number, fate: string][] }[];
  lapses: { trial: number; worker: string; at: number; seconds: number }[];
  failures: { count: number; causes: number; groups: Cause[] };
};

type Column = { kind: string; name?: string };
type Curves = { count: number; curves: { id: number; kind: string; points: [step: number, values: number[]][] }[] };
type Pareto = [id: number, values: number[], kind: string][];
type TrialView = {
  settings: Settings;
  state: string;
  origin: string;
  infeasible: boolean;
  isBest: boolean;
  attempts: {
    worker: string;
    fate: string;
    started: number;
    seconds: number;
    failure: [reason: string, log: string] | null;
    stopReason: string | null;
  }[];
  curves: [step: number, value: number][][];
};

/** `rows` have every column, for the trials that it holds. */
type HeldReport = { name: string; written: number; views: Record<string, any>; rows: Cell[][] };
