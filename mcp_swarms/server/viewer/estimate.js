// A dry run's estimate. Nothing is stored for the server to show, so it is built from the result.

function estimateSections({ estimate, agents, warnings, next_step }) {
  const number = (n) => n.toLocaleString("en");
  const dollars = (usd) => `$${usd.toFixed(usd >= 1 ? 2 : 4)}`;
  const range = (low, high, show) => (low === high ? show(low) : `${show(low)} to ${show(high)}`);
  const { cost_low, cost_high, calls_low, calls_high, input_tokens, fits } = estimate;
  const figures = {
    Cost: cost_high == null ? "unknown" : range(cost_low, cost_high, dollars),
    Calls: range(calls_low, calls_high, number),
    "Input tokens": `about ${number(input_tokens)}`,
  };
  const pairs = Object.entries(figures).map(([label, value]) =>
    element("div", element("dt", label), element("dd", value)),
  );
  const verdict = fits
    ? element("span.mark.good", "within the limits")
    : element("span.mark.wary", "may exceed the limits");
  const heading = element("h2", "Estimate", verdict);
  const members = agents.map(({ agent_name, model_name }) => [
    element("b", agent_name),
    element("span.model", agent_name === model_name ? "" : ` ${model_name}`),
  ]);
  return [
    element("section.estimate", heading, element("dl", ...pairs), element("p", next_step ?? "")),
    ...listSection("warnings", "Warnings", "ul", warnings),
    ...listSection("members", "Agents", "ul", members),
    ...listSection("attached", "Files", "ul.files", estimate.files),
    ...listSection("assumes", "The estimate assumes", "ul", estimate.assumes),
  ];
}

function listSection(kind, title, selector, items) {
  if (!items.length) return [];
  const list = element(selector, ...items.map((item) => element("li", ...[item].flat())));
  return [element(`section.${kind}`, element("h2", title), list)];
}

/** Named as in CSS. Strings among its children stay text. */
function element(selector, ...children) {
  const [name, ...classes] = selector.split(".");
  const made = document.createElement(name);
  made.classList.add(...classes);
  made.append(...children);
  return made;
}
