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
