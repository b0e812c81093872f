/* Reads the timeline's pixels as a reader would, with normal sight or without. */

/** A colour in CIELAB, as seen with normal sight and with each dichromacy (Machado et al. 2009). */
export function asSeen(rgb) {
  const times = (matrix, vector) =>
    [0, 3, 6].map((row) => vector.reduce((sum, value, i) => sum + value * matrix[row + i], 0));
  const linear = rgb.map((value) => ((value / 255 + 0.055) / 1.055) ** 2.4);
  return [
    [1, 0, 0, 0, 1, 0, 0, 0, 1],
    [0.152, 1.053, -0.205, 0.115, 0.786, 0.099, -0.004, -0.048, 1.052],
    [0.367, 0.861, -0.228, 0.28, 0.673, 0.047, -0.012, 0.043, 0.969],
    [1.256, -0.077, -0.179, -0.078, 0.931, 0.148, 0.005, 0.691, 0.304],
  ].map((sight) => {
    const seen = times(sight, linear).map((value) => Math.max(0.003, Math.min(1, value)));
    const white = [0.434, 0.376, 0.19, 0.213, 0.715, 0.072, 0.018, 0.109, 0.873];
    const [x, y, z] = times(white, seen).map(Math.cbrt);
    return [116 * y, 500 * (x - y), 200 * (y - z)];
  });
}

/** For each frame between two spots of a canvas: its colours, with their shares of the pixels. */
export function coloursIn(viewer, frames, selector = '#timeline') {
  return viewer.page.locator(selector).evaluate((canvas, all) => {
    const { x, y } = canvas.getBoundingClientRect(),
      ctx = canvas.getContext('2d');
    return all.map(([[left, top], [right, bottom]]) => {
      const { data } = ctx.getImageData(left - x, top - y, right - left, bottom - top),
        counts = new Map();
      for (const pixel of new Uint32Array(data.buffer))
        counts.set(pixel, (counts.get(pixel) ?? 0) + 1);
      return [...counts].map(([pixel, count]) => ({
        rgb: [0, 8, 16].map((shift) => (pixel >> shift) & 255),
        share: (4 * count) / data.length,
      }));
    });
  }, frames);
}

/** How far a colour lies on the way from one to another, or NaN if it is off that way. */
export function tintOf(rgb, from, to) {
  const way = to.map((value, i) => value - from[i]),
    gone = rgb.map((value, i) => value - from[i]);
  const strength = way.reduce((sum, step, i) => sum + step * gone[i], 0) / Math.hypot(...way) ** 2;
  return Math.hypot(...gone.map((step, i) => step - strength * way[i])) < 1 ? strength : NaN;
}
