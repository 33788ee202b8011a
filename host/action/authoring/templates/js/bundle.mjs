// How `host build` has a plugin bundled. It runs in the plugin's folder.
import { SourceMap } from "node:module";
import { relative } from "node:path";
import process from "node:process";

/**
 * By the bundle's lines, from 1: the file and line that each came from, unless that is the SDK's.
 * @param {{code: string, map: any}} chunk
 */
function placesOf(chunk) {
  const map = new SourceMap(JSON.parse(chunk.map.toString()));
  /** @type {Record<number, string>} */
  const places = {};
  for (const [index, line] of chunk.code.split("\n").entries()) {
    const entry = map.findEntry(index, line.length);
    const isMapped = "originalSource" in entry && entry.generatedLine === index;
    if (isMapped && !/^(kubehost\/|exports\.js$|\.\.\/)/.test(entry.originalSource)) {
      places[index + 1] = `${entry.originalSource}:${entry.originalLine + 1}`;
    }
  }
  return places;
}

export default {
  // The host provides these.
  external: [/^kubehost:/],
  output: {
    sourcemap: "hidden",
    dir: process.cwd(),
    /** @param {string} source */
    sourcemapPathTransform: (source) => relative(".", source).replaceAll("\\", "/"),
  },
  plugins: [
    {
      name: "kubehost-places",
      /** @type {(options: unknown, bundle: Record<string, any>) => void} */
      generateBundle(_options, bundle) {
        for (const [name, chunk] of Object.entries(bundle)) {
          if (chunk.type === "chunk") {
            chunk.code += `\nglobalThis.kubehostPlaces = ${JSON.stringify(placesOf(chunk))};\n`;
          } else if (name.endsWith(".map")) {
            delete bundle[name];
          }
        }
      },
    },
  ],
};
