// main.js: reads the data, and fills in the page.
"use strict";

{
  const report = new RunReport(JSON.parse(find("#data").textContent ?? ""));
  const timeline = new Timeline(report);
  listenForGestures(timeline);
  listenForKeys(timeline);
  showHead(report);
  showFindings(report, timeline);
  showFlows(report);
  showPauses(report);
  showMarks(report, timeline);
  showTotals(report, timeline);
  showMeters(report);
  showNotes(report);
}
