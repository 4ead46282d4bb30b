"""The Node example, and the types that are generated from the OpenAPI document."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest

from edformer import Client
from tests.harness.paths import ROOT

EXAMPLE = ROOT / "examples" / "node" / "tutor.mjs"
LEAST_REQUESTS = """
import type { components } from "./api.js";
type Schemas = components["schemas"];
export const predict: Schemas["PredictRequest"] = { rows: [{ user_id: 7, content_id: 41 }] };
export const feedback: Schemas["FeedbackRequest"] = {
  answers: [{ user_id: 7, row_id: 1, answered_correctly: 1 }],
};
export const forecast: Schemas["ForecastRequest"] = { user_id: 7, questions: [41] };
export const edit: Schemas["QuestionEdit"] = { difficulty: "hard" };
export const skill: Schemas["SkillEdit"] = { name: "Division" };
export const token: Schemas["TokenRequest"] = { prefix: "north-" };
// @ts-expect-error
export const lacking: Schemas["NextRequest"] = { count: 3 };
"""
OFFLINE = """
const [online, first] = [fetch, new Tutor(options)];
const questions = await first.next(5);
globalThis.fetch = () => Promise.reject(new Error("offline"));
for (const [at, question] of questions.entries()) first.answer(question.content_id, at % 2);
first.answer("x".repeat(300), true);
const offline = await first.send();

let lost = 2;  // these replies, after the service has done the work
globalThis.fetch = async (...request) => {
  const reply = await online(...request);
  if (reply.ok && lost-- > 0) throw new Error("lost");
  return reply;
};
const restarted = new Tutor(options);
console.log(JSON.stringify([offline, await restarted.send(), restarted.refused.length, questions]));
"""

pytestmark = pytest.mark.skipif(not shutil.which("node"), reason="Node is not installed")


def test_the_generated_types_and_the_example_pass_tsc_in_strict_mode(serve, tool, tmp_path):
    programs = Path(tool("openapi-typescript")).parent
    (tmp_path / "openapi.json").write_text(serve().get("/openapi.json").text)
    (tmp_path / "requests.ts").write_text(LEAST_REQUESTS)
    subprocess.run(
        [programs / "openapi-typescript", "openapi.json", "-o", "api.ts"], cwd=tmp_path, check=True
    )
    flags = [
        "--strict",
        "--noEmit",
        "--checkJs",
        "--skipLibCheck",
        "--module",
        "nodenext",
        "--target",
        "es2022",
        "--types",
        "node",
    ]
    types = "--typeRoots", programs.parent / "lib/node_modules/@types"
    files = "requests.ts", shutil.copy(EXAMPLE, tmp_path)
    subprocess.run([programs / "tsc", *flags, *types, *files], cwd=tmp_path, check=True)


def test_the_example_keeps_answers_offline_and_records_each_once(serve, tmp_path):
    url = str(serve(api_key="key").base_url)
    with Client(url, "key") as client:
        token = client.token(user_id="ada", write=True)["token"]
        options = json.dumps(
            {"url": url, "token": token, "userId": "ada", "file": str(tmp_path / "queue.json")}
        )
        script = f'import {{ Tutor }} from "{EXAMPLE.as_uri()}"; const options = {options};{OFFLINE}'
        *sent, questions = json.loads(subprocess.check_output(["node", "--input-type=module", "-e", script]))
        stored = [(one["content_id"], one["answered_correctly"]) for one in client.history("ada")["events"]]
    assert sent == [False, True, 1]
    assert stored == [(one["content_id"], at % 2) for at, one in enumerate(questions)] != []
    assert (tmp_path / "queue.json").read_text() == "[]"
