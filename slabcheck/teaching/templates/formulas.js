// Appendix A with σ² = 1. The tests compare every number here with the `analytic` package. Pairs are [spike, slab].

const logit = (p) => Math.log(p) - Math.log1p(-p);
const expit = (x) => 1 / (1 + Math.exp(-x));
const clamp = (x, min, max) => Math.min(Math.max(x, min), max);

// A1, A10 and A23 at one α, and Lemma A.1's thresholds on β̂².
function computePosterior({ betaHat, alpha, n, tau0, tau1, low, high }) {
  const c = [n * tau0 ** 2 + 1, n * tau1 ** 2 + 1];
  const variances = [tau0 ** 2 / c[0], tau1 ** 2 / c[1]];
  const means = variances.map((variance) => n * variance * betaHat);
  const shrinkageDifference = (n * (tau1 ** 2 - tau0 ** 2)) / (c[0] * c[1]);
  const meanDifference = shrinkageDifference * betaHat;
  const logRatio = Math.log1p(n * tau1 ** 2) - Math.log1p(n * tau0 ** 2);
  const logBayesFactor = (n * betaHat * meanDifference - logRatio) / 2;
  const weights = [-1, 1].map((sign) => expit(sign * (logit(alpha) + logBayesFactor)));
  const averagePair = (pair) => weights[0] * pair[0] + weights[1] * pair[1];
  const componentPdf = (k, x) =>
    (weights[k] * Math.exp(-((x - means[k]) ** 2) / (2 * variances[k]))) / Math.sqrt(2 * Math.PI * variances[k]);
  const solveAlpha = (inclusion) => expit(logit(inclusion) - logBayesFactor);
  const maxVariancePip = Math.min(1, 0.5 + (variances[1] - variances[0]) / (2 * meanDifference ** 2));
  return {
    weights,
    means,
    sds: variances.map(Math.sqrt),
    componentPdf,
    pdf: (x) => componentPdf(0, x) + componentPdf(1, x),
    mean: averagePair(means),
    variance: averagePair(variances) + weights[0] * weights[1] * meanDifference ** 2,
    solveAlpha,
    maxVarianceAlpha: solveAlpha(maxVariancePip),
    thresholds: [high, low].map((end) => (logRatio - 2 * logit(end)) / (n * shrinkageDifference)),
  };
}

// Every number that the page prints, by the id of its element.
function computeOutputs(state) {
  const current = computePosterior(state);
  const { low, high } = state;
  const inSet = [low, high, clamp(current.maxVarianceAlpha, low, high)].map((alpha) => computePosterior({ ...state, alpha }));
  const [means, variances] = [inSet.map((posterior) => posterior.mean), inSet.map((posterior) => posterior.variance)];
  const square = state.betaHat ** 2;
  return {
    spikeWeight: current.weights[0],
    inclusion: current.weights[1],
    spikeSd: current.sds[0],
    mean: current.mean,
    meanLower: Math.min(...means),
    meanUpper: Math.max(...means),
    variance: current.variance,
    varianceLower: Math.min(...variances),
    varianceUpper: Math.max(...variances),
    spikeThreshold: Math.sqrt(Math.max(current.thresholds[0], 0)),
    slabThreshold: Math.sqrt(Math.max(current.thresholds[1], 0)),
    decision: square > current.thresholds[1] ? "active" : square < current.thresholds[0] ? "inactive" : "indeterminate",
  };
}
