// The API's documents, as far as the page reads them, and the page's own state.

type Health = "unavailable" | "degraded" | "unknown" | "progressing" | "provisioning" | "deleting" | "healthy";
type Kind = "HostedCluster" | "NodePool";
type Counts = Record<Health, number>;
type Failure = { stage: string; message: string };
type Coverage = { complete: boolean; missingShards: number[]; unknownSpokes: string[]; warnings?: string[] };
type Page<T> = Coverage & { items: T[]; continue: string | null };
type Address = { kind: Kind; spoke: string; namespace: string; name: string };
type Statement = { type: string; status: string; reason: string; message: string };
type CauseGroup = { kind: Kind; type: string; reason: string; count: number; spokes: string[] };

interface Fleet extends Coverage {
  spokes: { connecting: number; live: number; lost: number };
  hostedClusters: Counts;
  nodePools: Counts;
  causes: CauseGroup[];
  sources: { source: string; error: Failure | null }[];
}

interface Spoke {
  name: string;
  state: "connecting" | "live" | "lost";
  lastContact: string | null;
  error: Failure | null;
  hostedClusters: Counts | null;
}

interface FleetObject extends Address {
  id: string | null;
  platform: string | null;
  version: string | null;
  desiredVersion: string | null;
  health: Health;
  since: string;
  stuck: boolean;
  paused: boolean;
  silenced: boolean;
  stale: boolean;
  lastKnownHealth: Health | null;
  cause: (Statement & { owner: string | null }) | null;
  hostedCluster?: string;
  replicas?: number | null;
  desiredReplicas?: number | null;
  nodeVersions?: { version: string; ready: number; unready: number }[];
}

interface Condition extends Statement {
  lastTransitionTime: string | null;
  shows: "fault" | "change" | "advice" | "unlisted" | null;
}

interface Detail extends FleetObject {
  conditions: Condition[];
  lastKnownConditions?: Condition[];
  nodePools?: FleetObject[];
  controlPlane?: { namespace: string; checkedAt: string; error: Failure | null; components: Component[] } | null;
}

interface Component {
  kind: string;
  name: string;
  available: boolean | null;
  progressing: boolean | null;
  degraded: boolean | null;
  reason: string | null;
  message: string | null;
  replicas: number | null;
  readyReplicas: number | null;
  pods: PodProblem[];
}

interface PodProblem {
  name: string;
  container: string | null;
  problem: string;
  reason: string | null;
  message: string | null;
  restarts: number | null;
}

interface FleetEvent {
  time: string;
  change: "condition" | "health" | "created" | "deleted" | "spoke" | "gap";
  kind: Kind | null;
  spoke: string | null;
  namespace: string | null;
  name: string | null;
  type: string | null;
  from: string | null;
  to: string | null;
  reason: string | null;
  message: string | null;
}

interface Availability {
  availableSeconds: number;
  unavailableSeconds: number;
  unobservedSeconds: number;
  ratio: number | null;
}

/** What was read, or why it could not be. */
type Outcome<T> = { value: T; error?: undefined } | { value?: undefined; error: string };

/** What the URL's fragment holds. An empty string is "not set". */
type Route = Record<
  "kind" | "q" | "health" | "spoke" | "cause" | "reason" | "stuck" | "rows" | "namespace" | "name",
  string
>;

/** What is read for the current route alone. */
interface Focus {
  pools?: Outcome<Page<FleetObject>>;
  detail?: Outcome<Detail>;
  timeline?: Outcome<Page<FleetEvent>>;
  availability?: Outcome<[string, Availability | undefined][]>;
}

interface State {
  route: Route;
  /** Why the last attempt to read failed. */
  trouble: string | null;
  /** Why the API wants a token. */
  refusal: string | null;
  streaming: boolean;
  readAt: number | null;
  fleet: Fleet | null;
  spokes: Spoke[];
  /** By spoke. A list is replaced, never changed, so that the map can tell which to draw again. */
  clusters: Map<string, FleetObject[]>;
  feed: Outcome<FleetEvent[]>;
  focus: Focus;
}

type Child = Node | string | null | undefined | false | Child[];
