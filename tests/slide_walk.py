"""Walks through an open deck with the keyboard, and measures each slide as the audience sees it."""

from playwright.sync_api import expect

from lab_browser import eventually

SMALLEST_CODE_PIXELS = 13

MEASURE = """() => {
  const cells = [...document.querySelectorAll('.jp-Cell.jp-deck-mod-onscreen')];
  const boxes = cells.map(cell => cell.getBoundingClientRect());
  const parts = cells.flatMap(cell => [cell, ...cell.querySelectorAll(':not(mjx-container *), mjx-merror')]);
  const hides = (part, axis, size) => getComputedStyle(part)['overflow' + axis] != 'visible'
    && part['client' + size] > 30 && part['scroll' + size] > part['client' + size] + 6;
  const hiding = (among, ...how) => among.filter(part => hides(part, ...how)).map(part => part.innerText.slice(0, 50));
  const isListing = part => part.style?.maxHeight || part.matches('.cm-scroller');  // code in a box made to scroll
  const beyond = box => [-box.top, -box.left, box.bottom - innerHeight, box.right - innerWidth];
  const editor = getComputedStyle(cells[0]).getPropertyValue('--jp-code-font-size');
  return {
    opening: cells[0].innerText.trim().split('\\n')[0].slice(0, 60),
    outside: Math.round(Math.max(...boxes.flatMap(beyond))),
    too_wide: hiding(parts, 'X', 'Width'),
    too_tall: hiding(parts.filter(part => !isListing(part)), 'Y', 'Height'),
    long_listings: hiding(parts.filter(isListing), 'Y', 'Height'),
    code_pixels: parseFloat(editor) * boxes[0].width / cells[0].offsetWidth,
    broken: parts.some(part => part.dataset?.mimeType == 'application/vnd.jupyter.stderr'
      || part.matches('.jupyter-widgets-error-widget, mjx-merror')),
  };
}"""
NEXT_FRAMES = "() => new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))"
ACTIVE = "() => document.querySelector('.jp-Cell.jp-mod-active').dataset.windowedListIndex"


def open_deck(page, server):
    page.goto(f"{server['url']}?token={server['token']}")
    wait_until_ready(page)


def wait_until_ready(page):
    expect(page.locator("#deck-status")).to_have_attribute("data-ready", "true")


def step(page, key="PageDown"):
    before = page.evaluate(ACTIVE)
    page.keyboard.press(key)
    page.wait_for_function(f"before => ({ACTIVE})() != before", arg=before, timeout=20_000)


def is_at_rest(page):
    """An editor measures its lines once it shows, and only then can the slide be fitted to the screen."""
    before = page.evaluate(MEASURE)
    for _ in range(3):
        page.evaluate(NEXT_FRAMES)
    return page.evaluate(MEASURE) == before


def slides(page):
    """Gives each slide's number while all of it is on the screen."""
    while True:
        while page.locator(".jp-deck-mod-onscreen:not(.deck-shown)").count():
            step(page)
        eventually(page, lambda: is_at_rest(page), "the slide never stopped moving")
        number, total = map(int, page.locator("#deck-status").inner_text().split("/"))
        yield number
        if number == total:
            return
        step(page)


def faults(page):
    """What is wrong with the slide on the screen."""
    seen = page.evaluate(MEASURE)
    found = [f"{seen['outside']} px lie off the screen"] if seen["outside"] > 0 else []
    found += [f"{text!r} scrolls sideways" for text in seen["too_wide"]]
    found += [f"{text!r} scrolls" for text in seen["too_tall"]]
    if seen["code_pixels"] < SMALLEST_CODE_PIXELS:
        found.append(f"it is shrunk until code is {seen['code_pixels']:.1f} px")
    if seen["broken"]:
        found.append("it shows an error")
    return [f"{seen['opening']!r}: {fault}" for fault in found]
