// The keys that objects are grouped by, as in the API's `by` and `where`.

export const POOL_KEYS = ["instanceType", "upgradeType", "skew"];
export const FIXED_KEYS = [
  ...["spoke", "namespace", "platform", "region", "subscription", "size", "version", "targetVersion", "minor"],
  ...["channel", "arch", "networkType", "endpointAccess", "proxy", "fips", "operatorVersion"],
  ...["health", "cause", "code", "owner"],
];

/** @param {string} key */
export const isKey = (key) => [...FIXED_KEYS, ...POOL_KEYS].includes(key) || /^(label|spokeLabel):./.test(key);

/** @param {Record<string, string>} values @param {string} name */
const ownValue = (values, name) => (Object.hasOwn(values, name) ? values[name] : undefined);

/** Empty if the object has none. @param {FleetObject} object @param {string} key */
export function valueOf({ spoke, health, cause, labels, attributes }, key) {
  if (key.startsWith("label:")) return ownValue(labels, key.slice("label:".length)) ?? "";
  /** @type {Record<string, string | null | undefined>} */
  const fields = { spoke, health, cause: cause?.type, code: cause?.code, owner: cause?.owner };
  return fields[key] ?? attributes[key] ?? "";
}

/** The keys of all labels that these clusters or their spokes have. @param {FleetObject[]} clusters @param {Spoke[]} spokes */
export function labelKeys(clusters, spokes) {
  /** @param {string} prefix @param {{labels: Record<string, string>}[]} owners */
  const keysOf = (prefix, owners) =>
    [...new Set(owners.flatMap(({ labels }) => Object.keys(labels)))].sort().map((name) => `${prefix}:${name}`);
  return [...keysOf("label", clusters), ...keysOf("spokeLabel", spokes)];
}
