// Axes, lines and labels in an SVG element, drawn at its size on screen so that the text stays sharp.

const ANCHOR_FRACTIONS = { start: 0, middle: 0.5, end: 1 };
const textMeasurer = document.createElement("canvas").getContext("2d");

const linspace = (start, stop, count) =>
  Array.from({ length: count }, (_, i) => start + ((stop - start) * i) / (count - 1));
const measureText = (text) => textMeasurer.measureText(text).width;
const mergeSorted = (...lists) => lists.flat().sort((a, b) => a - b);

function formatNumber(value) {
  const rounded = Number(value.toPrecision(3));
  const isFixedPoint = rounded === 0 || (Math.abs(rounded) >= 1e-3 && Math.abs(rounded) < 1e5);
  return (isFixedPoint ? String(rounded) : rounded.toExponential()).replace("+", "").replaceAll("-", "−");
}

function formatPercent(probability) {
  if (probability > 0 && probability < 0.01) return "< 1%";
  return probability > 0.99 && probability < 1 ? "> 99%" : `${(100 * probability).toFixed(0)}%`;
}

function computeTicks([start, stop], count) {
  const power = 10 ** Math.floor(Math.log10((stop - start) / count));
  const step = [1, 2, 5, 10].map((factor) => factor * power).find((step) => (stop - start) / step <= count);
  const first = Math.ceil(start / step);
  return Array.from({ length: Math.floor(stop / step) - first + 1 }, (_, i) => (first + i) * step);
}

class Chart {
  constructor(id, xRange, yRange, xLabel) {
    this.svg = document.getElementById(id);
    this.svg.replaceChildren();
    const { width, height } = this.svg.getBoundingClientRect();
    const { fontSize, fontFamily } = getComputedStyle(this.svg);
    const em = parseFloat(fontSize);
    textMeasurer.font = `${fontSize} ${fontFamily}`;
    const measureLabels = (ticks) => Math.max(...ticks.map((tick) => measureText(formatNumber(tick))));
    const yTicks = computeTicks(yRange, clamp(height / em / 2.5, 2, 5));
    const [left, right, top, bottom] = [Math.max(3.6 * em, measureLabels(yTicks) + 0.6 * em), width - em, 1.8 * em, height - 3 * em];
    const buildScale = ([start, stop], from, to) => (value) => from + ((to - from) * (value - start)) / (stop - start);
    Object.assign(this, { em, left, width, xRange, yRange, x: buildScale(xRange, left, right), y: buildScale(yRange, bottom, top) });

    this.addElement("path", { d: `M${left},${top}V${bottom}H${right}`, class: "axis" });
    const hasRoom = (ticks) => ticks.length < 2 || this.x(ticks[1]) - this.x(ticks[0]) > Math.max(3 * em, measureLabels(ticks) + 0.6 * em);
    for (const tick of [10, 7, 5, 4, 3, 2, 1].map((count) => computeTicks(xRange, count)).find(hasRoom) ?? []) {
      this.addElement("path", { d: `M${this.x(tick)},${bottom}v${em / 3}`, class: "axis" });
      this.drawLabel(tick, yRange[0], formatNumber(tick), { dy: 1.5, minX: 0, style: "axis" });
    }
    for (const tick of yTicks) {
      this.drawLabel(xRange[0], tick, formatNumber(tick), { dx: -0.4, dy: 0.3, minX: 0, anchor: "end", style: "axis" });
    }
    this.drawLabel((xRange[0] + xRange[1]) / 2, yRange[0], xLabel, { dy: 2.7 });
  }

  addElement(tag, attributes, text = "") {
    const element = document.createElementNS(this.svg.namespaceURI, tag);
    for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
    element.textContent = text;
    this.svg.append(element);
  }

  // Points outside the axes are drawn on their edge.
  drawLine(points, style = "") {
    const pixels = points.map(([x, y]) => [this.x(clamp(x, ...this.xRange)), this.y(clamp(y, ...this.yRange))]);
    this.addElement("path", { d: `M${pixels.join("L")}`, class: style });
  }

  drawCurve(xs, height, style) {
    this.drawLine(xs.map((x) => [x, height(x)]), style);
  }

  drawBand(xs, lower, upper, style) {
    this.drawLine([...xs.map((x) => [x, upper(x)]), ...xs.map((x) => [x, lower(x)]).reverse()], style);
  }

  drawZone(start, stop, style = "") {
    this.drawBand([start, stop], () => -Infinity, () => Infinity, `zone ${style}`);
  }

  drawVertical(x, style = "") {
    this.drawLine(this.yRange.map((y) => [x, y]), `reference-line ${style}`);
  }

  drawDot(x, y) {
    this.addElement("circle", { cx: this.x(x), cy: this.y(y), r: 0.5 * this.em });
  }

  // Shifts the label to fit between the pixels minX and maxX, and returns its edges.
  drawLabel(x, y, text, { dx = 0, dy = 0, anchor = "middle", style = "", minX = this.left, maxX = this.width - 1 } = {}) {
    const width = measureText(text);
    const left = clamp(this.x(x) + dx * this.em - ANCHOR_FRACTIONS[anchor] * width, minX, maxX - width);
    this.addElement("text", { x: left, y: this.y(y) + dy * this.em, class: style }, text);
    return { left, right: left + width };
  }
}
