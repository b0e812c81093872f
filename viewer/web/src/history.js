/*
 * The steps that Back undoes. Each is an entry of the browser's history, so the page's Back and
 * the browser's are the same, and outlast a reload. A step is all that one gesture changes: a
 * click, a drag, a key however long it is held, a burst of the wheel, or the typing in one field.
 */

/** A longer pause between two notches of the wheel ends a burst. */
const BURST_MILLISECONDS = 500;
/** Browsers refuse history calls that come too often, some without a word. So long, we wait. */
const REFUSAL_MILLISECONDS = 5000;

/** @param {Event} event @param {Event | null} last @returns {boolean} whether they are one gesture */
function continues(event, last) {
  const { type, target, timeStamp } = event;
  if (type === 'wheel')
    return last?.type === type && timeStamp - last.timeStamp < BURST_MILLISECONDS;
  if (type === 'pointerdown') return false;
  if (event instanceof MouseEvent) return event.detail > 0; // else a click without a pointer
  if (target instanceof HTMLInputElement && target.type !== 'checkbox')
    return last?.target === target;
  return event instanceof KeyboardEvent && event.repeat;
}

/**
 * At most so many of the page's entries come before the present one. A browser keeps some 50 in a
 * tab and drops the oldest, but Chromium first drops those made without a click or a key, even if
 * other pages' are older. Only the Navigation API, which is recent, shows that.
 */
function entriesBehind() {
  /** @type {{entries: () => {url: string | null}[], currentEntry: {index: number} | null}=} */
  const navigation = Reflect.get(window, 'navigation');
  const index = navigation?.currentEntry?.index ?? -1,
    [page] = location.href.split('#');
  if (!navigation || index < 0) return history.length - 1;
  const earlier = navigation.entries().slice(0, index);
  return Math.min(
    history.length - 1,
    earlier.filter(({ url }) => url?.split('#')[0] === page).length,
  );
}

export class ViewHistory {
  /** The number of the present entry, and of the oldest that the browser still has. */
  #step = history.state?.step ?? 0;
  #oldest = history.state?.oldest ?? 0;
  /** The view in the present entry, and the fragment that the address bar has for it. */
  #saved = '';
  #address = '';
  /** @type {string | null} the view before this gesture, once the gesture has an entry */
  #before = null;
  /** @type {{step: number, restores: boolean} | null} where the browser was asked to go */
  #heading = null;
  #timer = 0;

  /**
   * @param {{fragment: string, restore: (fragment: string) => void, onChange: () => void}} view
   */
  constructor(view) {
    this.view = view;
    this.#restore();
    this.#watchGestures();
    for (const type of ['popstate', 'hashchange']) addEventListener(type, () => this.#arrive());
  }

  get canGoBack() {
    if (this.#heading) return this.#heading.step > this.#oldest;
    const { fragment } = this.view;
    if (fragment === this.#before) return this.#step - 1 > this.#oldest;
    return this.#step > this.#oldest || fragment !== this.#saved;
  }

  /** Whether the browser has yet to arrive at another entry. */
  get underWay() {
    return !!this.#heading;
  }

  back() {
    this.save();
    this.#count(this.#step);
    const step = (this.#heading?.step ?? this.#step) - 1,
      wasRefused = !this.#heading && this.view.fragment !== this.#saved;
    if (wasRefused) this.view.restore(this.#saved);
    else if (step >= this.#oldest) this.#go({ step, restores: true });
    this.view.onChange();
  }

  /** Writes the view down. To keep within the browsers' limits, call it when the view is at rest. */
  save() {
    if (this.#heading) return;
    const { fragment } = this.view;
    if (fragment === this.#before) {
      // The gesture has come back to where it began, and leaves nothing to undo.
      this.#before = null;
      if (this.#step > this.#oldest) {
        this.#saved = fragment;
        this.#go({ step: this.#step - 1, restores: false });
        return;
      }
    }
    const isNew = fragment !== this.#saved && this.#before === null;
    if (isNew && this.#write('pushState', this.#step + 1, fragment)) {
      [this.#before, this.#saved] = [this.#saved, fragment];
      this.#count(this.#step + 1);
    }
    if ((!isNew || this.#saved === fragment) && this.#write('replaceState', this.#step, fragment))
      this.#saved = fragment;
  }

  /**
   * @param {'pushState' | 'replaceState'} method @param {number} step @param {string} fragment
   * @returns {boolean} whether the entry is as wanted; if not, save() will be called again
   */
  #write(method, step, fragment) {
    const oldest = this.#oldest;
    const isWritten = () =>
      history.state?.step === step &&
      history.state.oldest === oldest &&
      location.hash.slice(1) === fragment;
    try {
      if (!isWritten()) history[method]({ step, oldest }, '', `#${fragment}`);
    } catch {
      // Refused, which the entry shows too.
    }
    this.#address = location.hash;
    if (!isWritten()) this.#afterRefusal(() => this.save());
    return isWritten();
  }

  /** @param {() => void} action */
  #afterRefusal(action) {
    clearTimeout(this.#timer);
    this.#timer = setTimeout(action, REFUSAL_MILLISECONDS);
  }

  /** @param {number} step of the present entry */
  #count(step) {
    this.#step = step;
    this.#oldest = Math.min(step, Math.max(this.#oldest, step - entriesBehind()));
  }

  /**
   * One move at a time, since two that overlap could go past the oldest entry and leave the page.
   * @param {{step: number, restores: boolean}} heading
   */
  #go(heading) {
    const waits = this.underWay;
    this.#heading = heading;
    if (waits) return;
    this.#afterRefusal(() => {
      this.#heading = null;
      this.view.onChange();
    });
    try {
      history.go(heading.step - this.#step);
    } catch {
      // Refused, like a move that never arrives.
    }
  }

  #arrive() {
    const heading = this.#heading,
      isSame = location.hash === this.#address;
    // An entry without a number is an address that the user has typed.
    const step = history.state?.step ?? this.#step + (isSame ? 0 : 1);
    if (step !== this.#step || !isSame) {
      this.#count(step);
      this.#heading = this.#before = null;
      this.#address = location.hash;
      if (heading?.restores !== false) this.#restore();
      const goal = Math.max(heading?.step ?? step, this.#oldest);
      if (goal < step) this.#go({ step: goal, restores: true });
      else this.save();
    }
    this.view.onChange();
  }

  #restore() {
    this.view.restore(location.hash.slice(1));
    this.#saved = this.view.fragment;
    this.#address = location.hash;
  }

  #watchGestures() {
    /** @type {Event | null} */
    let last = null;
    /** @type {string | null} */
    let beforeLast = null;
    /** @param {string} type @param {(event: Event) => void} listener */
    const watch = (type, listener) =>
      addEventListener(type, listener, { capture: true, passive: true });
    for (const type of ['pointerdown', 'click', 'keydown', 'input', 'wheel'])
      watch(type, (event) => {
        if (!continues(event, last)) {
          this.save();
          [beforeLast, this.#before] = [this.#before, null];
        }
        last = event instanceof MouseEvent && type !== 'wheel' ? null : event;
      });
    watch('focusin', () => {
      last = null;
    });
    // The first half of a double click has selected something, which is no step of its own.
    watch('mousedown', (event) => {
      if (event instanceof MouseEvent && event.detail === 2)
        if (event.target instanceof HTMLCanvasElement) this.#before = beforeLast;
    });
  }
}
