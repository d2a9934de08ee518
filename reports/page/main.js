// Puts the parts together. docs/reports.md describes the data.
"use strict";

function showReport(data) {
  const clock = new Clock(data.zone);
  const profile = new Profile(data.profile);
  const owners = ownersOf(data);
  const explorer = profile.total.weight > 0 ? new Explorer(profile, owners) : null;
  showSummary(data, profile, clock);
  showFindings(data, clock);
  showTrends(data, clock);
  showJobs(owners, explorer);
  if (explorer) {
    if (data.answers) showAnswers(data, explorer);
    showPhases(explorer);
    showFunctions(explorer);
  } else {
    showNoSamples(data);
  }
  showBuilds(data.window.builds);
  showFiles(data.files, clock);
}

const pageData = JSON.parse(byId("data").textContent);
(pageData.diff ? showDiff : showReport)(pageData);
