// An experiment's parts in a merchandiser's words.

import { settingsInWords } from "../placements/words.js";

export const METRICS = { conversion: "Conversion", revenue_per_shopper: "Revenue per shopper" };

export function variantInWords({ show, settings }) {
  if (!show) return "A holdout: no Tandem list.";
  return Object.keys(settings).length ? settingsInWords(settings) : "The placement as it is.";
}
