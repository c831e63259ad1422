// The data that `src/report/page.rs` writes, and the shapes that the modules share.

export interface Run {
  title: string;
  verdict: string;
  notes: string[];
  command?: string;
  nodes: string[];
  initial: Update[];
  omittedBefore: number;
  earlierFaults: Step[];
  omittedAfter: number;
  violations: Violation[];
  files: string[];
  citations: [file: number, line: number, label: string][];
  unreplayed: number[];
  comparisons: [field: string, expected: string, recorded: string][][];
  /** The step after which the rest repeat for ever. */
  loopAfter?: number;
  operations: Interval[];
  steps: Step[];
}

/** A client's operation, between two lines of a history or two steps of a run. */
export interface Interval {
  text: string;
  begin: number;
  /** Without an answer, it may take effect at any later time. */
  end?: number;
  failed: boolean;
  role?: "conflict" | "source";
}

export interface Step {
  is:
    | "receive"
    | "timer"
    | "local"
    | "start"
    | "crash"
    | "leave"
    | "pause"
    | "resume"
    | "fault"
    | "repair"
    | "calm";
  text: string;
  /** Pairs a fault with its repair. */
  id?: number;
  /** The nodes that a fault singles out. */
  nodes?: number[];
  micros?: number;
  node?: number;
  from?: number;
  cause?: number;
  sends?: Sent[];
  events?: string[];
  logs?: string[];
  /** The id of the client's request that it received. */
  request?: number;
  /** The requests that it answered. A refusal has no response. */
  replies?: [id: number, response: string | null][];
  /** What it did to its disk or, for a crash, what became of the writes that were not synced. */
  disk?: string[];
  update?: Update;
  source?: [file: number, line: number, text: string][];
  /** An index into the run's comparisons. */
  compared?: number;
  /** The model's version, if that is not what was recorded. */
  expected?: Step;
  /** Why the replay of its node stopped here. */
  stop?: string;
}

export type Sent = [to: number, text: string, lost: string | null];

/** What a step changed in its node's state. A null value is a removal. */
export interface Update {
  phase?: string;
  fields?: [name: string, value: string | null][];
  beliefs?: [node: number, value: string | null][];
}

export interface Violation {
  property: string;
  rule: string;
  message: string;
  nodes: number[];
  evidence: number[];
  /** The steps of the requests that cannot be ordered. */
  unordered?: number[];
  micros?: number;
  step?: number;
}

/** A fault, in force from step `begin` until step `end`. Step -1 is before those kept. */
export interface Span {
  begin: number;
  end: number;
  nodes: number[];
  text: string;
  /** Whether it stops a node, which that node's lane shows. */
  halts: boolean;
}

/** How a node's lane looks. */
export interface Look {
  word: string;
  style: string;
}

/** A row of the diagram: one step, a fold of routine steps, or a violation found after `last`. */
export interface Row {
  is: "step" | "fold" | "violation";
  first: number;
  last: number;
  top: number;
  height: number;
  violation?: Violation;
}

/** What the reader chose to see. The URL's fragment holds it. */
export interface View {
  run: number;
  /** An index into the run's steps. */
  step: number;
  /** An index into the run's violations: the one whose causes are shown. */
  violation: number;
  fold: boolean;
  dim: boolean;
  hiddenNodes: Set<number>;
  hiddenKinds: Set<string>;
}
