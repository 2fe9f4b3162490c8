// The page's buttons: each sends one request, after a dialog where the request needs more.

const MUTE_HOURS = 1; // What the dialog offers at first.

// Another site could frame the page, and lure clicks onto its buttons.
function isFramedByAnother() {
  try {
    for (let frame = window; frame !== top; frame = frame.parent) if (frame.parent.location.origin !== location.origin) return true;
    return false;
  } catch {
    return true;
  }
}

const labelled = (text, control) => el("label", {}, text, control);
const timeInput = (seconds) => el("input", { type: "datetime-local", required: "", value: clockTime(seconds).slice(0, 16).replace(" ", "T") });
const noteInput = () => el("input", { type: "text", maxlength: 1000 });

// Each gives a dialog's `title`, its `controls`, the words on its button, and what it `adds` to the request.
const DIALOGS = {
  acknowledge() {
    const remark = noteInput();
    return { title: "Acknowledge this alert", confirm: "Acknowledge", controls: [labelled("Note", remark)], adds: () => ({ note: remark.value || null }) };
  },
  mute(offered) {
    const [now, scopes] = [Date.now() / 1000, [...offered, ["Any alert of this stream", {}]]];
    const scope = el("select", {}, scopes.map(([text]) => el("option", {}, text)));
    const [from, until, remark] = [timeInput(now), timeInput(now + 3600 * MUTE_HOURS), noteInput()];
    const seconds = (input) => new Date(input.value).getTime() / 1000;
    return {
      title: "Mute alerts",
      confirm: "Mute",
      controls: [
        labelled("Which", scope), labelled("From", from), labelled("Until", until), labelled("Note", remark),
        note("Muted alerts are not published, and stay in the history. One that still stands at the end is published then."),
      ],
      adds: () => ({
        ...scopes[scope.selectedIndex][1],
        from: from.value === from.defaultValue ? null : seconds(from),
        until: seconds(until),
        note: remark.value || null,
      }),
    };
  },
};

// Shows a dialog until it is cancelled, or until `send` has worked.
function openDialog({ title, confirm, controls, adds }, send, problem = "") {
  const [complaint, cancel] = [el("p", { class: "problem", role: "alert" }, problem), el("button", { type: "button" }, "Cancel")];
  const form = el("form", {}, el("h2", {}, title), controls, complaint,
    el("div", { class: "buttons" }, el("button", { class: "main" }, confirm), cancel));
  const dialog = el("dialog", { "aria-label": title }, form);
  cancel.onclick = () => dialog.close();
  dialog.onclose = () => dialog.remove();
  form.onsubmit = (event) => {
    event.preventDefault();
    if (form.inert) return;
    form.inert = true;
    send(adds()).then(() => dialog.close(), (error) => complaint.replaceChildren(causeOf(error))).finally(() => (form.inert = false));
  };
  document.body.append(dialog);
  dialog.showModal();
}

// `changed` is called once a change is on the daemon's disk.
function obeyButtons(changed) {
  document.addEventListener("click", ({ target }) => {
    const button = target.closest("button[data-request]");
    if (!button || isFramedByAnother()) return;
    const { verb, fields, choices } = JSON.parse(button.dataset.request);
    const send = (more) => post(verb, { ...fields, ...more }).then(changed);
    if (DIALOGS[verb]) return openDialog(DIALOGS[verb](choices), send);
    const again = { title: button.textContent, confirm: "Try again", controls: [], adds: () => ({}) };
    send({}).catch((error) => openDialog(again, send, causeOf(error)));
  });
}
