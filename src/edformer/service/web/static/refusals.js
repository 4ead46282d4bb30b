// The service's refusals are written for programmers. These sentences are for whoever reads the page.

const BY_STATUS = {
  403: "That is not among what you may see or change.",
  404: "That is not there any more.",
  409: "That does not agree with what is already recorded.",
  413: "That is more than the service takes at once.",
  422: "The service could not use that.",
  429: "The service is busy.",
  500: "The service could not answer. Whoever runs it will find the cause in its log.",
};
const BY_FIELD = {
  user_id: "That cannot be a learner’s id. It may be too long, or a number that a spreadsheet has rounded.",
  user_ids: "One of these cannot be a learner’s id. It may be too long, or a number that a spreadsheet has rounded.",
  class_id: "That cannot be a class’s id.",
  name: "That name is too long.",
  prefix: "No learner’s id is that long.",
  search: "That is too long to search for.",
  content_id: "That cannot be a question’s id.",
  questions: "One of these cannot be a question’s id.",
  skill: "There is no such skill.",
  skills: "One of these skills is no longer in the course. Reload the page.",
  cursor: "This page of the list is no longer there.",
};

export function inPlainWords(status, reply) {
  if (status === 503 && /still loading/.test(reply?.error)) return "The model is still loading.";
  const byField = status === 422 && BY_FIELD[reply?.field?.replace(/\[.*/, "")];
  return byField || (BY_STATUS[status] ?? "The service cannot answer just now.");
}
