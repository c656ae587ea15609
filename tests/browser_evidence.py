"""Says what a browser shows, so that a failure in CI can be understood from its log.

The test has usually stopped its server by then, so a dialog about the lost connection is not the cause.
"""

from playwright.sync_api import Error

LAST_LINES = 25

DESCRIBE = """() => {
  const all = (selector, within = document) => [...within.querySelectorAll(selector)];
  const text = (selector, within) => JSON.stringify(
    all(selector, within).map(part => part.textContent.trim().slice(0, 300)).join(' | '));
  const cells = all('.jp-CodeCell, .jp-Cell.jp-mod-active').map(cell => {
    const lines = all('.cm-line', cell).map(line => line.textContent);
    const undrawn = cell.querySelector('.cm-gap') ? ', others not drawn' : '';
    return `cell ${cell.dataset.windowedListIndex}${cell.matches('.jp-mod-active') ? ' (active)' : ''}`
      + ` ${text('.jp-InputPrompt', cell)} ${JSON.stringify(lines[0])}, ${lines.length} lines${undrawn}`
      + ` -> ${text('.jp-OutputArea-output', cell)}`;
  });
  const focused = document.activeElement;
  return [
    `page: ${location.pathname}, slideshow: ${document.body.dataset.jpDeckMode ?? 'off'}`,
    `status: ${document.querySelector('#deck-status')?.outerHTML ?? text('#jp-main-statusbar')}`,
    `dialogs and notices: ${text('.jp-Dialog, .Toastify__toast, .softmax-lab-catch-up')}`,
    `focus: ${focused?.className}, in cell ${focused?.closest('.jp-Cell')?.dataset.windowedListIndex}`,
    ...cells,
    'editor of the active cell:',
    ...all('.jp-Cell.jp-mod-active .cm-line').map(line => `    ${line.textContent}`),
  ].join('\\n');
}"""


def describe(page):
    try:
        # Unlike `evaluate`, this gives up on a page that hangs.
        return page.wait_for_function(DESCRIBE, timeout=10_000).json_value()
    except Error as error:
        return f"The page does not answer: {error}"


def collect_complaints(page):
    complaints = []

    def note(message):
        if message.type in ("warning", "error"):
            complaints.append(message.text)

    page.on("console", note)
    page.on("pageerror", lambda error: complaints.append(str(error)))
    return complaints


def report_sections(page, complaints, log):
    """As pytest's reports hold them: a title and a text."""
    pages = [each for context in page.context.browser.contexts for each in context.pages]
    logged = log.read_text(errors="replace").splitlines() if log.exists() else []
    return [
        *(("What the browser shows", describe(each)) for each in pages),
        ("The end of the browser's console", _last(complaints)),
        ("The end of JupyterLab's log", _last(logged)),
    ]


def _last(lines):
    return "\n".join(line[:200] for line in lines[-LAST_LINES:])
