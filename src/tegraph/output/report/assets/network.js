// The interactive network. Names reach the page only as text nodes and as canvas labels.
(() => {
  "use strict";

  const FONT_SIZE = 12, LARGEST_FIT = 1.2, SHORTEST_LINK = 42, LONGEST_LINK = 150;
  const MOST_LISTED = 100, MOST_BESIDE_A_NODE = 22, MOST_IN_A_CLEAR_VIEW = 150;

  const byId = (id) => document.getElementById(id);
  const colour = (name) => getComputedStyle(document.body).getPropertyValue(`--${name}`).trim();
  const { measure, nodes, links, views } = JSON.parse(byId("network-data").textContent);

  const strongestFirst = (items) => [...items.keys()].sort((a, b) => items[b].share - items[a].share);
  const ranking = strongestFirst(nodes);
  for (const node of nodes) Object.assign(node, { incoming: [], outgoing: [], pairs: [] });
  for (const at of strongestFirst(links)) {
    const { source, target, undirected } = links[at];
    nodes[source][undirected ? "pairs" : "outgoing"].push(at);
    nodes[target][undirected ? "pairs" : "incoming"].push(at);
  }
  const otherEnd = (at) => (link) => links[link][links[link].source === at ? "target" : "source"];

  const font = getComputedStyle(document.body).fontFamily;
  const backing = { "text-background-color": "white", "text-background-padding": 1 };
  const cy = cytoscape({
    container: byId("drawing"),
    minZoom: 0.02,
    maxZoom: 4,
    boxSelectionEnabled: false,
    autounselectify: true,
    style: [
      { selector: "node", style: {
        ...backing, "text-background-opacity": 0.8, "font-family": font, color: colour("ink"),
        width: "data(size)", height: "data(size)", "background-color": colour("blue"),
      } },
      { selector: "node[?idle]", style: {
        "background-color": "white", "border-width": 1.5, "border-color": colour("link"),
      } },
      { selector: "edge", style: {
        ...backing, "text-background-opacity": 1, "font-family": font, color: colour("orange"),
        label: "data(lags)", "font-size": 11, "min-zoomed-font-size": 7, width: "data(width)",
        "curve-style": "bezier", "line-color": colour("link"),
        "arrow-scale": 0.9, "target-arrow-shape": "triangle", "target-arrow-color": colour("link"),
      } },
      ...[["edge[sign > 0]", "raises"], ["edge[sign < 0]", "lowers"]].map(([selector, name]) => (
        { selector, style: { "line-color": colour(name), "target-arrow-color": colour(name) } }
      )),
      { selector: "edge[?undirected]", style: { "line-style": "dashed", "target-arrow-shape": "none" } },
      { selector: "edge.short", style: { label: "" } },
      { selector: ".faded", style: { opacity: 0.15 } },
      { selector: ".chosen", style: { "border-width": 3, "border-color": colour("orange") } },
    ],
  });

  let overview = 0, shown = null;

  function draw(view) {
    shown = view;
    byId("view-caption").textContent = view.caption;
    const [across, down] = spacing(view), area = view.nodes.length <= 20 ? 1100 : 400;
    cy.elements().remove();
    cy.add([
      ...view.nodes.map((at, place) => ({
        data: { id: `n${at}`, at, idle: !nodes[at].share, size: Math.sqrt(120 + area * nodes[at].share) },
        position: { x: view.points[place][0] * across, y: -view.points[place][1] * down },
      })),
      ...view.links.map((at) => {
        const { source, target, lags, share, sign, undirected } = links[at];
        return { data: { id: `e${at}`, source: `n${source}`, target: `n${target}`, lags, sign, undirected, width: 1.2 + 3.8 * share } };
      }),
    ]);
    fit(cy.nodes());
  }

  // The width and height that are left for these nodes, beside their labels.
  function room(members) {
    const labels = 2 * Math.max(...members.map(labelWidth)) + 30;
    return [cy.width() - Math.min(labels, 0.45 * cy.width()), cy.height() - 60];
  }

  // Pixels for each unit of a view's points, so that it fills the frame if it can.
  function spacing({ nodes: members, points }) {
    if (members.length > MOST_IN_A_CLEAR_VIEW) return [LONGEST_LINK, LONGEST_LINK];
    const scales = room(members).map((length, axis) => {
      const places = points.map((point) => point[axis]);
      const filling = (length - 30) / (Math.max(...places) - Math.min(...places));
      return Math.min(Math.max(filling, SHORTEST_LINK), LONGEST_LINK);
    });
    return scales.map((scale) => Math.min(scale, 1.6 * Math.min(...scales)));
  }

  function fit(part) {
    const box = part.boundingBox({ includeLabels: false });
    const [width, height] = room(part.map((node) => node.data("at")));
    const zoom = Math.min(width / box.w, height / box.h, LARGEST_FIT);
    const pan = { x: (cy.width() - zoom * (box.x1 + box.x2)) / 2, y: (cy.height() - zoom * (box.y1 + box.y2)) / 2 };
    cy.viewport({ zoom, pan });
    placeLabels();
  }

  const ruler = document.createElement("canvas").getContext("2d");
  ruler.font = `${FONT_SIZE}px ${font}`;
  const labelWidth = (at) => (nodes[at].width ??= ruler.measureText(nodes[at].label).width);

  // Labels keep their size on screen, so zooming in makes room for those that were hidden.
  function placeLabels() {
    const zoom = cy.zoom();
    const spots = cy.nodes().map((node) => {
      const { x, y } = node.position();
      const rank = node.hasClass("chosen") ? 9 : nodes[node.data("at")].share - 2 * node.hasClass("faded");
      return { node, rank, x: x * zoom, y: y * zoom, w: (node.data("size") * zoom) / 2, h: (node.data("size") * zoom) / 2 };
    });
    const taken = spots.length <= MOST_IN_A_CLEAR_VIEW ? spots.filter((spot) => spot.rank >= 0) : [];
    const clash = (a, b) => Math.abs(a.x - b.x) < a.w + b.w && Math.abs(a.y - b.y) < a.h + b.h;
    const length = (edge) => {
      const [from, to] = [edge.source().position(), edge.target().position()];
      return Math.hypot(from.x - to.x, from.y - to.y) * zoom;
    };
    cy.batch(() => cy.edges().forEach((edge) => {
      edge.toggleClass("short", length(edge) < 58 + 5 * edge.data("lags").length);
    }));
    const crowded = spots.length > MOST_IN_A_CLEAR_VIEW && zoom < 0.5;
    cy.batch(() => spots.sort((a, b) => b.rank - a.rank).forEach((spot, order) => {
      const at = spot.node.data("at"), w = labelWidth(at) / 2 + 2, h = FONT_SIZE / 2 + 2;
      const wanted = spot.rank >= 0 && !(crowded && order >= 25);
      const box = wanted && freeSides(spot.node)
        .map(([dx, dy]) => ({ dx, dy, w, h, x: spot.x + dx * (spot.w + w + 1), y: spot.y + dy * (spot.h + h + 1) }))
        .find((box) => !taken.some((other) => clash(box, other)));
      if (!box) return void spot.node.style("label", "");
      taken.push(box);
      spot.node.style({
        label: nodes[at].label, "font-size": FONT_SIZE / zoom, "z-index": 1,
        "text-halign": ["left", "center", "right"][box.dx + 1], "text-margin-x": (3 * box.dx) / zoom,
        "text-valign": ["top", "center", "bottom"][box.dy + 1], "text-margin-y": (3 * box.dy) / zoom,
      });
    }));
  }

  // The four sides of a node, those clear of its links first. In columns, the outer side is best.
  function freeSides(node) {
    const own = node.position();
    const others = node.neighborhood("node").map((other) => other.position());
    const nearness = ([dx, dy]) => Math.max(shown.inColumns ? -1 : 0, ...others.map(({ x, y }) =>
      (dx * (x - own.x) + dy * (y - own.y)) / Math.hypot(x - own.x, y - own.y)));
    return [[0, 1], [0, -1], [1, 0], [-1, 0]].sort((a, b) => nearness(a) - nearness(b));
  }

  // One node, with its children to the right, and its parents and undirected pairs to the left.
  function neighbourhood(at) {
    const { incoming, outgoing, pairs, label, untested } = nodes[at];
    const unlinked = untested ? `${label} was not tested (${untested})` : `${label} has no links`;
    const [into, outOf] = [[...incoming, ...pairs], outgoing].map((list) => list.slice(0, MOST_BESIDE_A_NODE));
    const children = outOf.map((link) => links[link].target);
    const parents = [...new Set(into.map(otherEnd(at)))].filter((node) => !children.includes(node));
    const column = (members, x) => members.map((_, row) => [x, 0.5 * ((members.length - 1) / 2 - row)]);
    const reach = Math.max(1.8, 0.16 * Math.max(parents.length, children.length));
    const [drawn, all] = [into.length + outOf.length, incoming.length + outgoing.length + pairs.length];
    return {
      caption: all ? `The links of ${label}${drawn < all ? `: the strongest ${drawn} of ${all}` : ""}` : unlinked,
      nodes: [at, ...parents, ...children],
      points: [[0, 0], ...column(parents, -reach), ...column(children, reach)],
      links: [...into, ...outOf],
      inColumns: true,
    };
  }

  function select(at) {
    const view = views[overview], { incoming, outgoing, pairs } = nodes[at];
    const whole = view.nodes.includes(at) && [...incoming, ...outgoing, ...pairs].every((link) => view.links.includes(link));
    const wanted = whole && view.nodes.length <= MOST_IN_A_CLEAR_VIEW ? view : neighbourhood(at);
    if (wanted !== shown) draw(wanted);
    const node = cy.getElementById(`n${at}`), around = node.closedNeighborhood();
    cy.elements().removeClass("chosen faded").difference(around).addClass("faded");
    node.addClass("chosen");
    const frame = cy.extent(), box = around.boundingBox({ includeLabels: false });
    const inSight = box.x1 > frame.x1 && box.x2 < frame.x2 && box.y1 > frame.y1 && box.y2 < frame.y2;
    if (inSight) placeLabels();
    else fit(around.nodes());
    describe(at);
  }

  function deselect() {
    cy.elements().removeClass("chosen faded");
    placeLabels();
    listMatches();
  }

  function reset() {
    byId("search").value = "";
    byId("next-view").hidden = views.length < 2;
    byId("next-view").textContent = overview ? "Show less" : "Show more";
    draw(views[overview]);
    listMatches();
  }

  function element(tag, text, className = "") {
    return Object.assign(document.createElement(tag), { textContent: text, className });
  }

  function entries(items, describeItem) {
    const lines = items.slice(0, MOST_LISTED).map(describeItem).map(([at, remark]) => {
      const line = element("p", ""), button = element("button", nodes[at].label);
      button.dataset.node = at;
      button.title = nodes[at].name;
      line.append(button, element("span", remark, "muted"));
      return line;
    });
    const rest = items.length - lines.length;
    return rest ? [...lines, element("p", `and ${rest} more`, "muted")] : lines;
  }

  function describe(at) {
    const { name, value, incoming, outgoing, pairs, untested } = nodes[at];
    const group = (title, list) => [
      element("h4", `${title} (${list.length})`),
      ...entries(list, (link) => {
        const { te, lags, sign, undirected } = links[link];
        return [otherEnd(at)(link), `${undirected ? "Information" : "TE"} ${te}${lags && `, lag ${lags}`}${[", lowers", "", ", raises"][sign + 1]}`];
      }),
    ];
    byId("details").replaceChildren(
      element("h3", name),
      element("p", `${measure} ${value}`, "muted"),
      ...(untested ? [element("p", `Not tested (${untested})`)] : []),
      ...group("Drives", outgoing),
      ...group("Driven by", incoming),
      ...(pairs.length ? group("Undirected with", pairs) : []),
    );
  }

  // Lists what the search box matches, an exact match first; or the drivers while it is empty.
  function listMatches() {
    const wanted = byId("search").value.trim().toLowerCase();
    const name = (at) => nodes[at].name.toLowerCase();
    const found = ranking
      .filter((at) => (wanted ? name(at).includes(wanted) : nodes[at].outgoing.length))
      .sort((a, b) => (name(b) === wanted) - (name(a) === wanted));
    const title = wanted ? `${found.length || "No"} match${found.length === 1 ? "" : "es"}` : measure;
    byId("details").replaceChildren(element("h3", title), ...entries(found, (at) => [at, nodes[at].value]));
    return wanted ? found : [];
  }

  const zoomBy = (factor) =>
    cy.zoom({ level: cy.zoom() * factor, renderedPosition: { x: cy.width() / 2, y: cy.height() / 2 } });

  let pending;
  cy.on("zoom dragfree", () => {
    clearTimeout(pending);
    pending = setTimeout(placeLabels, 80);
  });
  cy.on("tap", ({ target }) => {
    if (target === cy) deselect();
    else select((target.isNode() ? target : target.source()).data("at"));
  });
  cy.on("mouseover", "node", ({ target }) => (byId("drawing").title = nodes[target.data("at")].name));
  cy.on("mouseout", "node", () => (byId("drawing").title = ""));
  byId("search").addEventListener("input", () => {
    const found = listMatches();
    if (found.length === 1) select(found[0]);
  });
  byId("search").addEventListener("keydown", ({ key }) => {
    const [first] = key === "Enter" ? listMatches() : [];
    if (first !== undefined) select(first);
  });
  byId("zoom-in").addEventListener("click", () => zoomBy(1.4));
  byId("zoom-out").addEventListener("click", () => zoomBy(1 / 1.4));
  byId("reset").addEventListener("click", reset);
  byId("next-view").addEventListener("click", () => {
    overview = (overview + 1) % views.length;
    reset();
  });
  document.addEventListener("click", ({ target }) => {
    if (target.dataset.node === undefined) return;
    if (target.closest("table")) byId("network").scrollIntoView();
    select(Number(target.dataset.node));
  });

  // For the browser's console: `drawing.png()` gives the view as a picture.
  window.drawing = cy;
  reset();
})();
