// Every key of a lecture comes here first. JupyterLab gets only those that edit the text of the open cell, so none
// of its other shortcuts, present or future, can change the notebook.
const EDITING_COMMANDS = /^(codemirror|completer|inline-completer|tooltip|editmenu):/;
const BROWSER_KEYS = /^(F11|F12|Ctrl\+(Shift\+)?(r|F5)|Ctrl\+[cfl0=+-])$/;
const MODIFIERS = ["Shift", "Control", "Alt", "AltGraph", "Meta"];
const CONTROLS = ".noUi-handle, select, button, summary, input[type=checkbox]";
const POPUPS = ":is(.jp-Completer, .jp-Tooltip):not(.lm-mod-hidden)";
const TEXT_FIELDS = ".jp-OutputArea :read-write";

// As in "Ctrl+Shift+Enter". A Mac's Command key counts as Ctrl.
function nameOf(event) {
  const key = event.key === " " ? "Space" : event.key.length === 1 ? event.key.toLowerCase() : event.key;
  const held = [(event.ctrlKey || event.metaKey) && "Ctrl", event.altKey && "Alt", event.shiftKey && "Shift"];
  return [...held.filter(Boolean), key].join("+");
}

function swallow(event) {
  event.stopImmediatePropagation();
  event.preventDefault();
}

export function handleKeys(app, panel, { stage, steps, runner }) {
  const notebook = panel.content;
  const forward = () => steps.move(1);
  const back = () => steps.move(-1);
  const resume = async () => {
    steps.takeKeys();
    stage.fillScreen();
    await stage.start();
  };
  const anywhere = {
    PageDown: forward,
    PageUp: back,
    F5: resume,
    "Shift+F5": resume,
    "Shift+Escape": () => stage.stop(),
    "Ctrl+Enter": () => runner.runActive(),
    "Shift+Enter": () => runner.runAndMoveOn(),
    "Alt+Enter": () => runner.runAndMoveOn(),
    "Ctrl+s": () => panel.context.save().catch(console.warn),
  };
  const outsideText = {
    Space: forward,
    ArrowRight: forward,
    ArrowDown: forward,
    "Shift+Space": back,
    ArrowLeft: back,
    ArrowUp: back,
    Home: () => steps.first(),
    End: () => steps.last(),
    b: () => stage.blank(true),
    "Shift+b": () => stage.blank(true),
    ".": () => stage.blank(true),
    "Shift+.": () => stage.blank(true), // as a French keyboard has it
    Escape: () => steps.takeKeys(),
    Enter: enter,
    Tab: nextControl,
  };

  function enter(target) {
    if (target.matches(CONTROLS) && notebook.node.contains(target)) target.click();
    else if (notebook.activeCell.model.type === "code") notebook.activeCell.editor.focus();
  }

  // The browser's own Tab would stop in an editor, where the next key changes the code.
  function nextControl(target) {
    const controls = [...notebook.node.querySelectorAll(`.deck-shown :is(${CONTROLS}):not(:disabled)`)];
    const shown = controls.filter((control) => control.offsetWidth);
    shown[(shown.indexOf(target) + 1) % shown.length]?.focus();
  }

  function inEditor(event, name) {
    const { editor } = notebook.activeCell;
    const offset = editor.getOffsetAt(editor.getCursorPosition());
    const edge = { ArrowUp: 0, ArrowDown: editor.model.sharedModel.getSource().length }[name];
    if (document.querySelector(POPUPS)) {
      if (/^(Escape|ArrowUp|ArrowDown)$/.test(name)) return;
    } else if (name === "Escape") {
      steps.takeKeys(); // JupyterLab does so a moment later, when the next key may have been typed into the code
      return swallow(event);
    } else if (offset === edge) {
      return swallow(event); // JupyterLab would go on editing in the next cell
    }
    const stroke = app.commands.constructor.keystrokeForKeydownEvent(event);
    const bound = app.commands.keyBindings.filter(
      ({ keys, selector }) => keys[0] === stroke && event.target.closest(selector),
    );
    if (!bound.length || bound.some(({ command }) => EDITING_COMMANDS.test(command))) return;
    event.stopImmediatePropagation();
    if (!event.altKey) event.preventDefault(); // many keyboards type brackets with Alt
  }

  function isForWidget({ target }, name) {
    if (target.matches(TEXT_FIELDS)) return name !== "Escape";
    if (target.matches(".noUi-handle")) return /^Arrow(Left|Right)$/.test(name);
    return target.matches("select") && /^Arrow(Up|Down)$/.test(name);
  }

  function onKey(event) {
    if (app.shell.currentWidget !== panel || !event.key || MODIFIERS.includes(event.key)) return;
    const name = nameOf(event);
    const perform = (action) => {
      swallow(event);
      if (stage.hasStarted) action?.(event.target);
    };
    if (document.querySelector(".jp-Dialog")) {
      stage.blank(false);
      return anywhere[name] === resume ? swallow(event) : undefined;
    }
    if (!stage.isOn) return anywhere[name] === resume ? perform(resume) : undefined;
    if (stage.isBlank && !BROWSER_KEYS.test(name)) return perform(() => event.repeat || stage.blank(false));
    if (name in anywhere) return perform(anywhere[name]);
    if (stage.hasStarted && event.target.closest(".jp-Cell .cm-content")) return inEditor(event, name);
    if (isForWidget(event, name)) return;
    if (BROWSER_KEYS.test(name)) return event.stopImmediatePropagation();
    perform(event.repeat && /[b.]$/.test(name) ? undefined : outsideText[name]);
  }

  window.addEventListener("keydown", onKey, { capture: true, signal: stage.closed });
  // A key that a widget has had, or has declined, goes no further.
  panel.node.addEventListener("keydown", (event) => {
    if (stage.isOn && event.target.closest(".jp-OutputArea")) event.stopPropagation();
  });
}
