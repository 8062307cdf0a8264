// Shows the latest result of each source. Names are only ever set as text, never as HTML.
const main = document.querySelector("main"), note = document.querySelector("#status");

function show(pane, position) {
  if (!main.children[position]) main.append(document.querySelector("template").content.cloneNode(true));
  const figure = main.children[position], stale = pane.age_ms > 3000;
  const objects = Object.entries(pane.objects).map(([name, count]) => `${name}: ${count}`).join(", ");
  const details = [pane.source, pane.backend];
  if ("frame" in pane) details.push(`frame ${pane.frame}`);
  if ("age_ms" in pane) details.push(`${Math.round(pane.age_ms)} ms old`, `${pane.dropped} dropped`);
  const totals = pane.totals.map(textContent => Object.assign(document.createElement("li"), { textContent }));
  figure.className = stale ? "stale" : "";
  figure.querySelector("img").src = `data:image/jpeg;base64,${pane.jpeg}`;
  figure.querySelector("b").textContent = stale ? "No signal" : objects || "Nothing found";
  figure.querySelector("ul").replaceChildren(...totals);
  figure.querySelector("small").textContent = details.join(" · ");
}

async function refresh() {
  let pause = 50;
  try {
    const panes = await (await fetch("latest", { signal: AbortSignal.timeout(10000) })).json();
    panes.forEach(show);
    while (main.children.length > panes.length) main.lastElementChild.remove();
    note.textContent = panes.length ? "Connected" : "Waiting for the first frame";
  } catch {
    note.textContent = "The detector is not answering. Trying again.";
    main.querySelectorAll("figure").forEach(figure => { figure.className = "stale"; });
    pause = 1000;
  }
  setTimeout(() => requestAnimationFrame(refresh), pause);  // A hidden tab asks for nothing.
}
refresh();
