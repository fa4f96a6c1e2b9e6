"""The composite action's script, run as a runner would run it."""

import os
import re
import shutil
import subprocess
import sys

import pytest
import yaml
from support import ROOT, run_that_github_takes

ACTION = yaml.safe_load((ROOT / "action.yml").read_text())
STEP = ACTION["runs"]["steps"][-1]

pytestmark = pytest.mark.skipif(os.name != "posix" or not shutil.which("bash"), reason="needs bash")


def run_step(folder, **given):
    inputs = {name: facts.get("default") for name, facts in ACTION["inputs"].items()} | given
    variables = {name: inputs[re.fullmatch(r"\$\{\{ inputs\.(\S+) }}", text)[1]] for name, text in STEP["env"].items()}
    variables |= {"RUNNER_TEMP": str(folder), "GITHUB_STEP_SUMMARY": str(folder / "summary.md")}
    variables["PATH"] = os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]])
    return subprocess.run(
        ["bash", "-e", "-o", "pipefail", "-c", STEP["run"]], cwd=folder, env=variables, capture_output=True
    )


def test_it_fails_the_job_and_writes_the_summary_and_sarif(builds, tmp_path):
    shutil.copytree(builds / "arm64/gcc-O0/dies_always", tmp_path / "my dist")
    done = run_step(tmp_path, paths="my dist/*.so\n", cpu="x86-64-v2\ncortex-a53\n", sarif="audit.sarif")
    assert (done.returncode, done.stdout[:4]) == (3, b"FAIL")
    assert (tmp_path / "summary.md").read_text().startswith("## crashtriage audit: FAIL")
    assert run_that_github_takes((tmp_path / "audit.sarif").read_text())["results"][0]["ruleId"] == "at-load"


@pytest.mark.parametrize(
    ("given", "status"),
    [({}, 0), ({"emulate": "true"}, 3), ({"page-size": "16k"}, 3), ({"paths": "none/*.whl; touch ran"}, 2)],
)
def test_its_inputs_reach_the_audit(builds, tmp_path, given, status):
    inputs = {"paths": str(builds / "x86_64/gcc-O0/dies_behind_the_wrong_check"), "cpu": "x86-64-v2"} | given
    assert run_step(tmp_path, **inputs).returncode == status
    assert not (tmp_path / "ran").exists()


def test_no_input_is_pasted_into_a_script():
    assert [step["name"] for step in ACTION["runs"]["steps"] if "${{" in step.get("run", "")] == []
