// A dry run's estimate. Nothing is stored for the server to show, so it is built from the result.

function estimateSections({ estimate, agents, warnings }) {
  const { summary, basis, cost_high, calls_low, calls_high, input_tokens, fits } = estimate;
  const number = (n) => n.toLocaleString("en");
  const dollars = (usd) =>
    usd < 0.01 ? "under $0.01" : usd.toLocaleString("en", { style: "currency", currency: "USD" });
  const figures = { Calls: [...new Set([calls_low, calls_high])].map(number).join(" to ") };
  if (input_tokens) figures["Input tokens"] = `about ${number(input_tokens)}`;
  if (cost_high) figures["If it runs long"] = dollars(cost_high);
  const pairs = Object.entries(figures).map(([label, value]) =>
    element("div", element("dt", label), element("dd", value)),
  );
  const verdict = fits
    ? element("span.mark.good", "within the limits")
    : element("span.mark.wary", "may stop early");
  const heading = element("h2", "Estimate", verdict);
  const members = agents.map(({ agent_name, model_name }) => [
    element("b", agent_name),
    element("span.model", agent_name === model_name ? "" : ` ${model_name}`),
  ]);
  return [
    element(
      "section.estimate",
      heading,
      element("p.price", summary),
      element("p", `${basis} Nothing was spent or stored.`),
      element("dl", ...pairs),
    ),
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
