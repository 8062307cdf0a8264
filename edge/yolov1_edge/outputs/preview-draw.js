// Lets a person click a line or a zone on a picture, and copy its flag. Nothing is sent to the detector.
const [nameField, flagField, copyButton, hint] = ["name", "flag", "copy", "hint"].map(id => document.getElementById(id));
const KINDS = {
  line: { name: "door", fewest: 2, hint: "Click the line's two ends. The arrow will show which way counts as “in”." },
  zone: { name: "yard", fewest: 3, hint: "Click the zone's corners in order around it. Press the button to start again." },
};
const SNAP = 0.015;  // A click this near to the frame's edge means the edge.
let kind = null, points = [], surface = null;

function begin(chosen) {
  if (Object.values(KINDS).some(each => each.name === nameField.value)) nameField.value = KINDS[chosen].name;
  kind = chosen;
  points = [];
  for (const id in KINDS) document.getElementById(id).setAttribute("aria-pressed", id === kind);
  document.body.className = "drawing";
  update();
}

function addPoint(event) {
  const clicked = event.target.closest("svg");
  if (!kind || !clicked) return;
  if (clicked !== surface || (kind === "line" && points.length === 2)) points = [];
  surface = clicked;
  const { left, top, width, height } = surface.getBoundingClientRect();
  const fraction = value => (value < SNAP ? 0 : value > 1 - SNAP ? 1 : Number(value.toFixed(3)));
  const point = [fraction((event.clientX - left) / width), fraction((event.clientY - top) / height)];
  if (String(point) !== String(points.at(-1))) points.push(point);  // A double click is one point.
  update();
}

function outline() {
  const { width, height } = surface.getBoundingClientRect();
  const corners = points.map(([x, y]) => [x * width, y * height]);
  const path = `M${corners.join("L")}Z`;
  if (kind === "zone" || corners.length < 2) return path;
  const [[x0, y0], [x1, y1]] = corners, step = 10 / Math.hypot(x1 - x0, y1 - y0);
  const [alongX, alongY] = [(x1 - x0) * step, (y1 - y0) * step], [inX, inY] = [-alongY, alongX];
  const barbs = `m${-inX - alongX},${-inY - alongY}l${inX + alongX},${inY + alongY}l${alongX - inX},${alongY - inY}`;
  return `${path}M${(x0 + x1) / 2},${(y0 + y1) / 2}l${3 * inX},${3 * inY}${barbs}`;
}

function update() {
  if (!kind) return;
  document.querySelectorAll("path").forEach(path => path.removeAttribute("d"));
  if (points.length) surface.querySelector("path").setAttribute("d", outline());
  // The flag is pasted into a shell, so the name keeps only what needs no quotes there.
  const name = (nameField.value.match(/[\p{L}\p{N}_]+/gu) ?? [KINDS[kind].name]).join("-");
  const complete = points.length >= KINDS[kind].fewest;
  flagField.value = complete ? `--${kind} ${name}=${points.join()}` : "";
  copyButton.disabled = !complete;
  hint.textContent = KINDS[kind].hint;
}

function copy() {
  flagField.select();
  // navigator.clipboard does not exist on a page that comes from another machine over plain HTTP.
  const copied = document.execCommand("copy");
  hint.textContent = `${copied ? "Copied. Add it" : "Copy the flag, and add it"} to your yolov1 detect command.`;
}

for (const id in KINDS) document.getElementById(id).addEventListener("click", () => begin(id));
document.querySelector("main").addEventListener("click", addPoint);
nameField.addEventListener("input", update);
copyButton.addEventListener("click", copy);
addEventListener("resize", update);
