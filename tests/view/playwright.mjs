/* How Playwright drives the system's own Chromium or Firefox. */
import { createRequire } from 'node:module';

// package.json pins its version: later ones send commands that Debian's Firefox does not know.
const playwright = createRequire(new URL('../../viewer/web/', import.meta.url))('playwright-core');

const OPTIONS = {
  chromium: { args: ['--disable-gpu', '--disable-quic'] },
  // This channel speaks WebDriver BiDi. The default needs Playwright's patched Firefox.
  firefox: { channel: 'moz-firefox' },
};

export const browserType = (name) => playwright[name];
export const launchOptions = (name, executablePath) => ({ ...OPTIONS[name], executablePath });
