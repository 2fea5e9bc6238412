// A link holds the whole input and its options in its fragment, which a browser sends to no server.
// The text is deflated and in base64url: `#question=check&ir=...`.

/** @typedef {{text: string, question: string, widths: string, passes: string, no_undef: boolean}} Job */

/** A small link can inflate to a huge text, so reading stops here. */
const LARGEST_TEXT = 16 << 20;

/** @param {Job} job @returns {Promise<string>} */
export async function fragmentOf(job) {
  const deflated = new Blob([job.text]).stream().pipeThrough(new CompressionStream("deflate"));
  const bytes = new Uint8Array(await new Response(deflated).arrayBuffer());
  const base64 = btoa(Array.from(bytes, (byte) => String.fromCharCode(byte)).join(""));
  const fields = new URLSearchParams({ question: job.question, widths: job.widths });
  if (job.passes) fields.set("passes", job.passes);
  if (job.no_undef) fields.set("undef", "none");
  fields.set("ir", base64.replaceAll("+", "-").replaceAll("/", "_").replaceAll("=", ""));
  return `#${fields}`;
}

/**
 * Throws if the link is damaged. The text has a checksum, so one that was cut short is noticed.
 * @param {string} fragment @returns {Promise<Job>}
 */
export async function jobOf(fragment) {
  const fields = new URLSearchParams(fragment.slice(1));
  const base64 = fields.get("ir").replaceAll("-", "+").replaceAll("_", "/");
  const bytes = Uint8Array.from(atob(base64), (letter) => letter.charCodeAt(0));
  const inflated = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
  const reader = inflated.pipeThrough(new TextDecoderStream()).getReader();
  let text = "";
  for (let part = await reader.read(); !part.done; part = await reader.read()) {
    text += part.value;
    if (text.length > LARGEST_TEXT) throw new RangeError("the text is too large");
  }
  return {
    text,
    question: fields.get("question") ?? "check",
    widths: fields.get("widths") ?? "",
    passes: fields.get("passes") ?? "",
    no_undef: fields.get("undef") === "none",
  };
}
