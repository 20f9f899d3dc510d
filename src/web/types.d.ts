// Short names for the API's types, and the page's own state. scripts/check-web generates openapi.d.ts.

type Schemas = import("./openapi.js").components["schemas"];
type Paths = import("./openapi.js").paths;

type Availability = Schemas["Availability"];
type CauseGroup = Schemas["CauseGroup"];
type Component = Schemas["ControlPlaneComponent"];
type Condition = Schemas["Condition"];
type Counts = Schemas["Counts"];
type Coverage = Schemas["Coverage"];
type EventPage = Schemas["Page_Event"];
type FailingPod = Schemas["FailingPod"];
type Fleet = Schemas["Fleet"];
type FleetEvent = Schemas["Event"];
type Gate = Schemas["Gate"];
type Group = Schemas["Group"];
type Health = Schemas["Health"];
type Incident = Schemas["Incident"];
type Kind = Schemas["Kind"];
type Period = Schemas["AvailabilityPeriod"];
type ReportTotals = Schemas["AvailabilityTotals"];
type Rollout = Schemas["Rollout"];
type RolloutDetail = Schemas["RolloutDetail"];
type RolloutKind = Schemas["RolloutKind"];
type Spoke = Schemas["Spoke"];
type TimelinePoint = Schemas["RolloutTimelinePoint"];
type Upgrade = Schemas["Upgrade"];
type UpgradeCounts = Schemas["UpgradeCounts"];
type UpgradeState = Schemas["UpgradeState"];

/** Only a pool has a pool's fields, but the generated types give them to every object. */
type ClusterOrPool<T> = Omit<T, keyof Schemas["NodePoolFields"]> & Partial<Schemas["NodePoolFields"]>;
type FleetObject = ClusterOrPool<Schemas["FleetObject"]>;
type Detail = ClusterOrPool<Schemas["FleetObjectDetail"]>;
type Address = Pick<FleetObject, "kind" | "spoke" | "namespace" | "name">;

/** The operations of the API, by their path after `/api/v1/`. */
type Api = { [P in keyof Paths as P extends `/api/v1/${infer Rest}` ? Rest : never]: Paths[P]["get"] };
type ListPath = { [P in keyof Api]: Reply<P> extends { items: unknown[] } ? P : never }[keyof Api];
type Item<P extends ListPath> = Reply<P> extends { items: (infer T)[] } ? T : never;
/** An operation's query and path parameters. */
type Params<P extends keyof Api> = NonNullable<Api[P]["parameters"]["query"]> &
  (Api[P]["parameters"] extends { path: infer InPath } ? InPath : unknown);
type Reply<P extends keyof Api> = Api[P]["responses"][200]["content"] extends { "application/json": infer Body }
  ? Body
  : unknown;

/** What was read, or why it could not be. */
type Outcome<T> = { value: T; error?: undefined } | { value?: undefined; error: string };

/** What the URL's fragment holds. An empty string is "not set". `where` has a line for each requirement, and `unknown` names a parameter that does not exist. */
type Route = Record<
  | "view"
  | "rollout"
  | "soak"
  | "kind"
  | "q"
  | "health"
  | "spoke"
  | "cause"
  | "reason"
  | "fault"
  | "stuck"
  | "where"
  | "labelSelector"
  | "incident"
  | "by"
  | "month"
  | "since"
  | "until"
  | "objective"
  | "sortBy"
  | "rows"
  | "unknown"
  | "namespace"
  | "name",
  string
>;

/** The data that only the current route needs. */
interface RouteData {
  /** The pools that match. */
  pools?: Outcome<Reply<"nodepools">>;
  /** Counts, if the map is grouped by a key that only pools have. */
  poolGroups?: Outcome<Group[]>;
  detail?: Outcome<Detail>;
  timeline?: Outcome<Timeline>;
  availability?: Outcome<[string, Availability | undefined][]>;
}

/** The clusters that the filters match. */
interface Matches {
  /** Each as `clusterKey` names it. */
  bySpoke: Map<string, Set<string>>;
  /** Absent if it is that of the whole fleet. */
  coverage: Coverage | undefined;
}

/** The list of rollouts, or one rollout and the gate's answer. A read that fails leaves no earlier value. */
interface RolloutData {
  list?: Outcome<Reply<"rollouts">>;
  detail?: Outcome<RolloutDetail>;
  gate?: Outcome<Gate>;
  readAt?: number;
}

type ReportTopic = "availability" | "outages" | "operations";
type ReportData = { [T in ReportTopic]?: Outcome<Reply<T>> } & { downloadError?: string | undefined };

/** An object's events with those of its spoke, and the events of a cluster's pools. */
interface Timeline {
  own: EventPage;
  pools: EventPage | undefined;
}

/** What one update of an object changed. `lead` is its last event, and its conditions are oldest first. */
interface Update {
  lead: FleetEvent;
  conditions: FleetEvent[];
}

/** A row of the latest changes. Only a start can have several spokes. */
interface FeedRow {
  event: FleetEvent;
  spokes: string[];
  isRestart: boolean;
}

interface State {
  route: Route;
  /** Why the last refresh failed. */
  connectionError: string | null;
  /** Why the API answered 401 or 403. */
  authError: string | null;
  streaming: boolean;
  readAt: number | null;
  fleet: Fleet | null;
  spokes: Spoke[];
  /** By spoke. A list is replaced, never changed, so that the map can tell which spokes to redraw. */
  clusters: Map<string, FleetObject[]>;
  feed: Outcome<FleetEvent[]>;
  /** The incidents that ended in the last day. The open ones come with `fleet`. */
  resolved: Outcome<Incident[]>;
  /** The latest answer, and what `questionOf` gave for its route. It outlives a visit to a cluster's page. */
  matches: { question: string; outcome: Outcome<Matches> } | null;
  /** Whether a search is being typed that the daemon has not answered yet. The last answer stays meanwhile. */
  isSearching: boolean;
  routeData: RouteData;
  rollouts: RolloutData;
  report: ReportData;
}

type Child = Node | string | null | undefined | false | Child[];
