// Diagnoses off the page's thread, so that a large file does not freeze it.
import load, { diagnose, fit } from "./oomdoc_web.js";

const PIECE = 4 << 20;
const loaded = load();
let streams = [];
let bytesRead = 0;

// The core calls this. One read of a file costs far more than its bytes do, so each takes a large piece.
self.readFile = (index, into) => {
  const stream = streams[index];
  if (!stream.piece.length) {
    self.postMessage({ bytesRead });
    stream.piece = new Uint8Array(new FileReaderSync().readAsArrayBuffer(stream.rest.slice(0, PIECE)));
    stream.rest = stream.rest.slice(PIECE);
    bytesRead += stream.piece.length;
  }
  const part = stream.piece.subarray(0, into.length);
  into.set(part);
  stream.piece = stream.piece.subarray(part.length);
  return part.length;
};

self.onmessage = async ({ data: { files, fields } }) => {
  try {
    await loaded;
    bytesRead = 0;
    streams = files.map((file) => ({ rest: file, piece: new Uint8Array() }));
    const [names, told] = [files.map((file) => file.name), JSON.stringify(fields)];
    self.postMessage(JSON.parse(files.length ? diagnose(names, told) : fit(told)));
  } catch (error) {
    self.postMessage({ problem: error.message });
  }
};
