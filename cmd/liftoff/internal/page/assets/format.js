import { h } from "./dom.js";

export const number = (n) => n.toLocaleString("en");

export const counted = (n, noun) => `${number(n)} ${noun}${n === 1 ? "" : "s"}`;

export const timeOfDay = (time) => new Date(time).toLocaleTimeString("en-GB");

export function size(bytes) {
  if (bytes < 1024) return `${bytes} B`;
  return bytes < 1024 ** 2 ? `${(bytes / 1024).toFixed(1)} KiB` : `${(bytes / 1024 ** 2).toFixed(1)} MiB`;
}

/** Returns the likes of "1h 30m". */
export function span(milliseconds) {
  const s = Math.max(Math.round(milliseconds / 1000), 0);
  const parts = [[s / 86400, "d"], [(s / 3600) % 24, "h"], [(s / 60) % 60, "m"], [s % 60, "s"]];
  const largest = parts.findIndex(([n]) => n >= 1);
  return parts.slice(largest, largest + 2).filter(([n]) => n >= 1).map(([n, unit]) => Math.floor(n) + unit).join(" ") || "0s";
}

/** Returns how a message's body is best read, and the nodes that show it so. */
export function layOut(message) {
  if (message.body_base64) return ["binary", hexDump(atob(message.body_base64))];
  const text = message.body ?? "";
  return isJSON(text) ? ["JSON", indent(text)] : ["text", text];
}

function isJSON(text) {
  try {
    return typeof JSON.parse(text) === "object";
  } catch {
    return false;
  }
}

const token = /("(?:[^"\\]|\\.)*")(\s*:)?|[{[]\s*[}\]]|[{}[\],]|[^\s{}[\],"]+/g;
const maxIndent = 20;

// This works on tokens, since parsing would round large integers and drop repeated names.
function indent(json) {
  let depth = 0;
  const newLine = () => "\n" + "  ".repeat(Math.min(depth, maxIndent));
  return [...json.matchAll(token)].map(([text, string, colon]) => {
    if (colon) return [h("span.name", null, string), ": "];
    if (string) return h("span.string", null, string);
    if (text === ",") return text + newLine();
    if (text === "{" || text === "[") {
      depth++;
      return text + newLine();
    }
    if (text === "}" || text === "]") {
      depth--;
      return newLine() + text;
    }
    return "{[".includes(text[0]) ? text[0] + text.at(-1) : h("span.literal", null, text);
  });
}

function hexDump(bytes) {
  const hex = (n, digits) => n.toString(16).padStart(digits, "0");
  return (bytes.match(/.{1,8}/gs) ?? []).map((row, i) => {
    const codes = [...row].map((byte) => hex(byte.charCodeAt(0), 2)).join(" ");
    return `${hex(i * 8, 6)}  ${codes.padEnd(23)}  ${row.replace(/[^ -~]/g, ".")}`;
  }).join("\n");
}
