// Numbers as people read them. A figure that is not known is a dash, never a zero.

const unknown = "–";
const threeDigits = new Intl.NumberFormat("en", { maximumSignificantDigits: 3, useGrouping: false });

// scaled takes the units as [name, size], smallest first.
const scaled = (...units) => (value) => {
  if (!Number.isFinite(value)) return unknown;
  const [name, size] = units.findLast(([, size]) => value >= size * 0.9995) ?? units[0];
  return threeDigits.format(value / size) + name;
};

export const count = scaled(["", 1], ["k", 1e3], ["M", 1e6], ["B", 1e9]);
export const bytes = scaled([" B", 1], [" KiB", 2 ** 10], [" MiB", 2 ** 20], [" GiB", 2 ** 30]);
const duration = scaled([" µs", 1e-6], [" ms", 1e-3], [" s", 1], [" min", 60], [" h", 3600], [" d", 86400]);
export const seconds = (value) => (value === 0 ? "0" : duration(value));

// age is in whole units.
export function age(value) {
  const size = [86400, 3600, 60].find((size) => value >= size) ?? 1;
  return value < 1 ? "0 s" : seconds(Math.floor(value / size) * size);
}

// percent rounds down, so that only all is 100%.
export function percent(share) {
  if (!Number.isFinite(share)) return unknown;
  return share === 0 || share === 1 ? `${100 * share}%` : `${(Math.floor(share * 1000) / 10).toFixed(1)}%`;
}

export const usage = ({ used, limit }) => (limit ? `${bytes(used)} of ${bytes(limit)}` : bytes(used));
