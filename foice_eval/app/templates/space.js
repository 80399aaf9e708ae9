// Gradio drops every chosen file when one is too large. Cut to size, that one is refused by the server alone.
function cutToSize(files) {
  const cut = new DataTransfer();
  for (const file of files) {
    const fits = file.size <= UPLOAD_BYTES;
    cut.items.add(fits ? file : new File([file.slice(0, UPLOAD_BYTES)], file.name, { type: file.type }));
  }
  return cut;
}
const hasTooLarge = (files) => [...(files ?? [])].some((file) => file.size > UPLOAD_BYTES);

document.addEventListener("change", ({ target }) => {
  if (hasTooLarge(target.files)) target.files = cutToSize(target.files).files;
}, true);
document.addEventListener("drop", (event) => {
  const files = event.dataTransfer?.files;
  if (hasTooLarge(files)) Object.defineProperty(event, "dataTransfer", { value: cutToSize(files) });
}, true);

// Screen readers speak each new headline, and a verdict or an error scrolls into view.
window.announce = (element, watch) => {
  element.setAttribute("role", "status");
  watch("value", () => element.querySelector(".answer, .notice.error")?.scrollIntoView({ block: "nearest" }));
};

let recordingLimit;
window.stopRecordingWithin = (seconds) => {
  clearTimeout(recordingLimit);
  const stop = () => {
    const button = document.querySelector("#microphone .stop-button");
    if (button?.checkVisibility()) button.click();
  };
  recordingLimit = setTimeout(stop, 1000 * seconds - 1500); // a tab in the background is up to a second late
};

// Gradio reloads the page, and so loses its state, after one failed request. Here a request waits for the
// connection instead. Events go one at a time, so that the server gets them in the order of the clicks.
const send = window.fetch.bind(window);
async function sendUntilAnswered(address, options) {
  for (;;) {
    try {
      const response = await send(address, options);
      await response.clone().arrayBuffer();
      document.body.classList.remove("offline");
      return response;
    } catch (error) {
      if (options.signal?.aborted) throw error;
      document.body.classList.add("offline");
      await new Promise((resume) => setTimeout(resume, 500));
    }
  }
}
let lastEvent = Promise.resolve();
window.fetch = (address, options) => {
  const [, kind] = String(address).match(/\/gradio_api\/(run|upload)\b/) ?? [];
  if (!kind) return send(address, options);
  const request = () => sendUntilAnswered(address, options ?? {});
  return kind == "upload" ? request() : (lastEvent = lastEvent.then(request, request));
};

// What the visitor has unfolded stays open when a new threshold redraws the result.
window.keepFolds = (element, watch) => {
  const open = new Set(), title = (fold) => fold.querySelector("summary").firstChild.textContent;
  element.addEventListener("click", ({ target }) => {
    const fold = target.closest("summary")?.parentElement;
    if (fold) open[fold.open ? "delete" : "add"](title(fold));
  });
  watch("value", () => {
    for (const fold of element.querySelectorAll("details")) fold.open ||= open.has(title(fold));
  });
};

// The timeline follows its player, and a click on it plays from there.
document.addEventListener("timeupdate", ({ target }) => {
  const played = `${(100 * target.currentTime) / target.duration}%`;
  target.closest(".recording")?.style.setProperty("--played", played);
}, true);
document.addEventListener("click", ({ target, clientX }) => {
  const timeline = target.closest?.(".timeline");
  if (!timeline) return;
  const player = timeline.closest(".recording").querySelector("audio");
  const { left, width } = timeline.getBoundingClientRect();
  player.currentTime = (player.duration * (clientX - left)) / width;
  player.play();
});
