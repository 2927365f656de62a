// The five figures.

const COMPONENTS = ["spike", "slab"];
const computePeak = (sd) => 1 / (sd * Math.sqrt(2 * Math.PI));
const buildGrid = (posterior, k) => linspace(-5, 5, 101).map((z) => posterior.means[k] + z * posterior.sds[k]);

function drawDensity(chart, posterior, components) {
  const { pdf, componentPdf } = posterior;
  const xs = mergeSorted(linspace(...chart.xRange, 101), ...components.map((k) => buildGrid(posterior, k)));
  const inside = xs.filter((x) => x >= chart.xRange[0] && x <= chart.xRange[1]);
  for (const k of components) chart.drawBand(inside, () => 0, (x) => componentPdf(k, x), `area ${COMPONENTS[k]}`);
  chart.drawCurve(inside, components.length === 2 ? pdf : (x) => componentPdf(components[0], x), "density");
}

// A spike too narrow to draw beside the slab becomes a bar, whose height relative to the frame is its probability.
function drawPosterior({ betaHat }, posterior) {
  const [spikeSd, slabSd] = posterior.sds;
  const isNarrow = slabSd > 12 * spikeSd;
  const xRange = [Math.min(0, betaHat) - 4 * slabSd, Math.max(0, betaHat) + 4 * slabSd];
  const top = 1.05 * Math.max(computePeak(slabSd), ...(isNarrow ? [] : buildGrid(posterior, 0).map(posterior.pdf)));
  const chart = new Chart("posterior", xRange, [0, top], "β");
  drawDensity(chart, posterior, isNarrow ? [1] : [0, 1]);

  const toRight = betaHat >= 0 ? 1 : -1;
  const alignLabel = (side, offset) => ({ dx: offset * side, anchor: side > 0 ? "start" : "end" });
  for (const x of [posterior.mean, betaHat]) chart.drawVertical(x);
  const estimate = chart.drawLabel(betaHat, top, "estimate", { ...alignLabel(toRight, 0.2), dy: -0.6 });
  const limits = toRight > 0 ? { maxX: estimate.left - 0.4 * chart.em } : { minX: estimate.right + 0.4 * chart.em };
  chart.drawLabel(posterior.mean, top, "mean", { ...alignLabel(-toRight, 0.2), dy: -0.6, ...limits });
  if (isNarrow) {
    const [x, height] = [posterior.means[0], posterior.weights[0] * top];
    chart.drawLine([[x, 0], [x, height]], "needle spike");
    const margin = Math.min(...xRange.map((edge) => Math.abs(chart.x(edge) - chart.x(x))));
    const side = margin > 7 * chart.em ? -toRight : toRight;
    const text = `spike ${formatPercent(posterior.weights[0])}`;
    chart.drawLabel(x, clamp(height, 0.15 * top, 0.9 * top), text, { ...alignLabel(side, 0.6), dy: 0.6, style: "spike" });
  }
}

function drawCloseUp(posterior) {
  const xs = buildGrid(posterior, 0);
  const top = 1.05 * Math.max(computePeak(posterior.sds[0]), ...xs.map(posterior.pdf));
  drawDensity(new Chart("closeUp", [xs[5], xs.at(-6)], [0, top], "β"), posterior, [0, 1]);
}

function drawThresholds(state, { spikeThreshold, slabThreshold, inclusion }) {
  const size = Math.abs(state.betaHat);
  const edge = Math.max(1.7 * slabThreshold, 1.1 * size, 3 / Math.sqrt(state.n));
  const chart = new Chart("thresholds", [0, edge], [0, 1], "size of the estimate");
  const evaluateAt = (alpha) => (betaHat) => computePosterior({ ...state, alpha, betaHat }).weights[1];
  const xs = linspace(0, edge, 161);
  if (spikeThreshold > 0) {
    chart.drawZone(0, spikeThreshold, "inactive");
    chart.drawVertical(spikeThreshold, "inactive");
    chart.drawLabel(0, 1, "inactive", { dy: -0.6, anchor: "start", style: "inactive" });
  }
  chart.drawZone(slabThreshold, edge, "active");
  chart.drawVertical(slabThreshold, "active");
  chart.drawLabel(edge, 1, "active", { dy: -0.6, anchor: "end", style: "active" });
  chart.drawBand(xs, evaluateAt(state.low), evaluateAt(state.high), "area axis");
  chart.drawCurve([0, edge], () => 0.5, "reference-line");
  chart.drawLabel(edge / 2, 1, "PIP π", { dy: -0.6 });
  chart.drawCurve(xs, evaluateAt(state.alpha));
  chart.drawDot(size, inclusion);
}

function drawAgainstAlpha(id, quantity, state, posterior) {
  const evaluateAt = (alpha) => computePosterior({ ...state, alpha })[quantity];
  const even = linspace(0, 1, 101);
  const alphas = mergeSorted(even, even.map(posterior.solveAlpha)); // resolves a steep rise near α = 0 or 1
  const values = alphas.map(evaluateAt);
  const [min, max] = [Math.min(0, ...values), Math.max(0, ...values)];
  const chart = new Chart(id, [0, 1], min < max ? [1.08 * min, 1.08 * max] : [-1, 1], "α");
  chart.drawZone(state.low, state.high);
  chart.drawCurve(alphas, evaluateAt);
  chart.drawDot(state.alpha, posterior[quantity]);
}

function drawFigures(state) {
  const [posterior, numbers] = [computePosterior(state), computeOutputs(state)];
  for (const [id, value] of Object.entries(numbers)) {
    const output = document.getElementById(id);
    output.dataset.value = value;
    output.textContent = id === "decision" ? value : formatNumber(value);
  }
  document.getElementById("decision").className = numbers.decision;
  const [canBeInactive, isAlwaysActive] = [posterior.thresholds[0] > 0, posterior.thresholds[1] < 0];
  const visibility = { inactiveRange: canBeInactive, neverInactive: !canBeInactive, activeRange: !isAlwaysActive, alwaysActive: isAlwaysActive };
  for (const [id, isVisible] of Object.entries(visibility)) document.getElementById(id).hidden = !isVisible;
  drawPosterior(state, posterior);
  drawCloseUp(posterior);
  drawThresholds(state, numbers);
  drawAgainstAlpha("meanChart", "mean", state, posterior);
  drawAgainstAlpha("varianceChart", "variance", state, posterior);
}
