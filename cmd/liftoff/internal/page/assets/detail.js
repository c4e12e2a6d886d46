import { h } from "./dom.js";
import { layOut, size } from "./format.js";

/** Returns the nodes that show one message in full. */
export function detail(m) {
  const [form, body] = layOut(m);
  return [
    h("div.toolbar", null,
      h("h2", null, m.topic),
      h("button.plain", { "data-do": "deselect", "aria-label": "Close" }, "✕")),
    facts({
      Id: m.id,
      Tag: m.tag,
      Keys: m.keys?.join(" "),
      "Sharding key": m.sharding_key,
      Place: `${m.broker}, queue ${m.queue}` + (m.offset < 0 ? "" : `, offset ${m.offset}`),
      Stored: m.stored_at,
      Due: m.due_at,
      Retries: m.reconsume_times,
      Flag: m.flag,
    }),
    h("h3", null, "Body", h("span.faint", null, `${form}, ${size(m.size)}${m.truncated ? ", only its start" : ""}`),
      h("button.plain", { "data-do": "copyBody" }, m.body_base64 ? "Copy as Base64" : "Copy")),
    h("pre", null, body),
    m.properties && [h("h3", null, "Properties"), facts(m.properties)],
    m.system_properties && h("details", null, h("summary", null, "RocketMQ's properties"), facts(m.system_properties)),
  ];
}

const facts = (values) =>
  h("dl", null, Object.entries(values)
    .filter(([, value]) => value !== undefined)
    .map(([name, value]) => [h("dt", null, name), h("dd.mono", null, value)]));
