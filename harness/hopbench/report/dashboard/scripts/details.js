// The dialog for `?result=ID`: the details of one result, or a list of several.

const dialog = byId("details");

function resultTitle(result) {
  if (result.kind === "timing") return `${result.backend}, ${result.setup}`;
  return result.name ? `${result.backend}, ${result.kind} ${result.name}` : result.backend;
}

function resultsTable(results) {
  const row = (result) => [
    [resultLink([result], resultTitle(result)), small(result.work), small(result.record)],
    [badge(result.verdict), result.seconds && small(timeText(result.seconds))],
    loaded.findings[result.id]?.reason,
  ];
  return table("Results", ["Result", "Verdict", "Reason"], worstFirst(results).map(row), "list");
}

// The results that differ from this one only in whether the framework was tuned.
function withOtherSettings(result) {
  if (result.kind !== "timing") return [];
  const same = data.axes.filter((axis) => axis.name !== "defaults" && !axis.incidental).map((axis) => axis.name);
  const keyOf = keyOn(["machine", ...same]);
  return timings.filter((other) => other.tuned !== result.tuned && keyOf(other) === keyOf(result));
}

function detailsOf(result, details) {
  const twinLine = (twin) =>
    element(
      "p",
      "twin",
      resultLink([twin], `The same configuration, ${twin.tuned ? "tuned" : "with default settings"}`),
      " is ",
      badge(twin.verdict),
    );
  return [
    element("p", "", badge(result.verdict), " ", details.reason),
    details.relative && element("p", "", details.relative),
    groupsOf(withOtherSettings(result), (twin) => twin.verdict).map(([twin]) => twinLine(twin)),
    details.rerun && [element("h3", "", "Run it again"), commandBlock(details.rerun)],
    definitions(details.facts),
    details.blocks.map(([title, text]) => [element("h3", "", title), element("pre", "", text)]),
  ];
}

async function dialogContents(ids) {
  const results = present(ids.map(findResult));
  if (!results.length) return ["Result not found", note("The link names a result that this dashboard does not have.")];
  const caveats = [
    results.length < ids.length && `This dashboard lacks ${ids.length - results.length} of the link's results.`,
    results.some((result) => !ids.includes(result.id)) &&
      "The link's record has been replaced. This is the latest result of the same thing.",
  ];
  const notices = present(caveats).map((text) => element("p", "notice", text));
  if (results.length > 1) {
    await load("findings");
    return [counted(results.length, "result"), notices, resultsTable(results)];
  }
  const [result] = results;
  const details = (await load(`details-${records.get(result.record).number}`))[result.id];
  return [details.title, notices, detailsOf(result, details)];
}

async function drawDialog() {
  const wanted = address.get("result");
  if (!wanted) return dialog.close();
  const [title, ...body] = await dialogContents(wanted.split(".")).catch((error) => ["Error", note(error.message)]);
  if (wanted !== address.get("result")) return;
  byId("details-title").textContent = title;
  byId("details-body").replaceChildren(...present(body));
  if (!dialog.open) dialog.showModal();
  byId("details-body").scrollTop = 0;
  byId("details-body").focus();
}

function setUpDialog() {
  const close = () => address.go({ result: null });
  byId("close").addEventListener("click", close);
  dialog.addEventListener("click", (event) => event.target === dialog && close()); // on the backdrop
  dialog.addEventListener("cancel", close);
}
