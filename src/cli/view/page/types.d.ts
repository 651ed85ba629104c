/** What the server answers. `protocol.rs` has what it takes. */

type Order = string | Record<string, unknown>;

interface Plot { group: string; name: string; unit: string; size: number }
interface Span { name: string; unit: string; low: number; high: number }
interface Ending { episode: number; success: boolean; reward: number; seconds: number; reasons: string[] }
interface Layer { ink: string; paths: [number, number][][]; dots: [[number, number], string][] }

/** A dataset has only the fields that are required, and `episodes`. */
interface About {
  name: string;
  kind: "model" | "scenario" | "run" | "dataset";
  rate: number;
  plots: Plot[];
  changes: Record<string, unknown>;
  diverged: { world: number; count: number; step: number }[];
  episodes?: number;
  chunk?: number;
  overlays?: string[];
  drivers?: string[];
  steers?: "twist" | "goal" | null;
  joints?: Span[];
  outputs?: Span[];
  cameras?: string[];
  reads?: boolean;
  pushes?: boolean;
  corrects?: boolean;
  parameters?: Record<string, unknown>;
  warnings?: string[];
}

/** `rows` are little-endian floats in Base64, up to the cursor. Unless they follow those held, they replace them. */
interface Reel { first: number; last: number; cursor: number; branch: number; window: number; follows: boolean; rows: string }

interface State {
  reel: Reel;
  episode: number;
  seconds: number;
  asked: string | null;
  told?: string | null;
  /** Each with its index on the timeline, the newest first. */
  endings?: [number, Ending][];
  driver?: string;
  outputs?: number[];
  joints?: number[];
  side?: number;
  follows?: boolean;
  steered?: boolean;
  stops_at_end?: boolean;
  recording?: boolean;
}

/** The picture is a JPEG file and each camera a PNG file, in Base64. */
interface View { picture: string | null; layers: Layer[]; cameras: string[] }

interface Reply {
  edition: number;
  revision: number;
  about: About | null;
  view: View | null;
  state: State | null;
  paused: boolean;
  speed: number;
  error: string | null;
  notices: { text: string; is_error: boolean }[];
  checkpoints: string[];
  checkpoint: string | null;
  progress: [number, number] | null;
  evaluating: boolean;
  outdated: boolean;
  evaluated: { success: string; worst: Ending[] } | null;
}
