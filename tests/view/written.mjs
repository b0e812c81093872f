/* Reads what the page writes on its canvases. */

/** Runs in the page, and keeps each canvas's texts since it was cleared. A picture has no id. */
export function keepTexts() {
  const { prototype } = CanvasRenderingContext2D,
    { fillText, fillRect } = prototype;
  window.written = {};
  prototype.fillRect = function (x, y, ...size) {
    if (!x && !y) window.written[this.canvas.id] = [];
    fillRect.call(this, x, y, ...size);
  };
  prototype.fillText = function (text, x, y, ...room) {
    const end = x + (this.textAlign === 'left' ? this.measureText(text).width : 0);
    window.written[this.canvas.id]?.push({ text, x, y, end });
    fillText.call(this, text, x, y, ...room);
  };
}

/** Saves a picture, and gives its words. */
export async function wordsOfPicture(viewer) {
  await viewer.page.evaluate(keepTexts);
  await viewer.savedPicture();
  return viewer.page.evaluate(() => window.written[''].map(({ text }) => text).join(' '));
}
