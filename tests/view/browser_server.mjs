/*
 * Starts a browser for many test files, since Firefox takes longer to start than most of them to
 * run. Prints its address, and ends it when standard input closes.
 */
import { browserType, launchOptions } from './playwright.mjs';

const [name, path] = process.argv.slice(2);
const server = await browserType(name).launchServer({
  ...launchOptions(name, path),
  host: '127.0.0.1',
});
console.log(server.wsEndpoint());
process.stdin.on('end', () => server.close()).resume();
