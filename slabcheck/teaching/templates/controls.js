// The sliders, their number inputs, the scenes, and the URL fragment that stores their state.

const TAU_RATIO = 1.1; // τ1 / τ0 where a slider stops, if it would otherwise violate τ0 < τ1
const scenes = [...document.querySelectorAll("nav button")].map((button) => ({ button, ...JSON.parse(button.dataset.scene) }));
const controls = [...document.querySelectorAll("input[type=range]")].map((slider) => {
  const logarithmic = "logarithmic" in slider.dataset;
  return {
    slider,
    name: slider.name,
    numberInput: document.getElementById(slider.name),
    toSlider: logarithmic ? Math.log10 : Number,
    fromSlider: logarithmic ? (position) => Number((10 ** position).toPrecision(2)) : Number,
  };
});
const state = {};

// Sets one value within its input's range, and returns a notice if `value` lies outside that range.
function setValue({ name, numberInput }, value) {
  if (!Number.isFinite(value)) return "";
  const [min, max] = [Number(numberInput.min), Number(numberInput.max)];
  state[name] = clamp(name === "n" ? Math.round(value) : value, min, max);
  return value < min || value > max ? `The range is ${formatNumber(min)} to ${formatNumber(max)}.` : "";
}

// Restores τ0 < τ1 and low ≤ high by changing only the value `name`, and returns a notice if it did.
function enforceOrder(name) {
  if (["tau0", "tau1"].includes(name) && state.tau0 >= state.tau1) {
    state[name] = Number((name === "tau0" ? state.tau1 / TAU_RATIO : state.tau0 * TAU_RATIO).toPrecision(2));
    return "τ₀ must stay below τ₁.";
  }
  if (["low", "high"].includes(name) && state.low > state.high) {
    state[name] = name === "low" ? state.high : state.low;
    return "Min α cannot exceed max α.";
  }
  return "";
}

// The scene is a function of the state, so a bookmark restores it and its question cannot be stale.
const findScene = () =>
  scenes.find(({ values, free_sliders }) => controls.every(({ name }) => free_sliders.includes(name) || state[name] === values[name]));

// `activeSlider` keeps its position, since several positions can round to one value.
function renderState(notice = "", activeSlider = null) {
  for (const { name, slider, numberInput, toSlider } of controls) {
    if (slider !== activeSlider) slider.value = toSlider(state[name]);
    numberInput.value = state[name] !== 0 && Math.abs(state[name]) < 1e-3 ? state[name].toExponential() : state[name];
    slider.setAttribute("aria-valuetext", numberInput.value);
  }
  const scene = findScene();
  for (const { button } of scenes) button.setAttribute("aria-pressed", button === scene?.button);
  document.getElementById("question").textContent = scene?.question ?? "Your own values. Choose a scene for a question.";
  document.getElementById("notice").textContent = notice;
  document.title = [scene?.button.textContent, document.querySelector("h1").textContent].filter(Boolean).join(" · ");
  drawFigures(state);
}

function updateControl(control, value, activeSlider) {
  const rangeNotice = setValue(control, value);
  const notice = enforceOrder(control.name) || rangeNotice;
  renderState(notice, notice ? null : activeSlider);
}

const saveState = () => history.replaceState(null, "", `#${new URLSearchParams(state)}`);

function restoreState() {
  const saved = new URLSearchParams(location.hash.slice(1));
  Object.assign(state, scenes[0].values);
  for (const control of controls) setValue(control, parseFloat(saved.get(control.name)));
  renderState([enforceOrder("tau1"), enforceOrder("high")].join(" ").trim());
}

for (const control of controls) {
  const { slider, numberInput, toSlider, fromSlider } = control;
  Object.assign(slider, { min: toSlider(Number(numberInput.min)), max: toSlider(Number(numberInput.max)) });
  slider.addEventListener("input", () => updateControl(control, fromSlider(slider.value), slider));
  // Not on "input", since browsers limit the rate of replaceState. A stopped slider may fire no "change".
  for (const type of ["change", "pointerup"]) slider.addEventListener(type, saveState);
  numberInput.addEventListener("change", () => {
    updateControl(control, numberInput.valueAsNumber);
    saveState();
  });
}
for (const { button, values } of scenes) {
  button.addEventListener("click", () => {
    Object.assign(state, values);
    renderState();
    saveState();
  });
}
restoreState();
addEventListener("hashchange", restoreState);
new ResizeObserver(() => drawFigures(state)).observe(document.getElementById("charts"));
