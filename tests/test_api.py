import pytest
from support import BINARIES, fixture

import crashtriage

REPORT = fixture("arm64-dotprod")


@pytest.mark.parametrize("report", [REPORT, REPORT.read_text(), REPORT.read_bytes()], ids=["path", "text", "bytes"])
def test_analyze_gives_the_models_objects(report):
    (crash,) = crashtriage.analyze(report, symbols=[BINARIES], cpu="cortex-a53")
    parts = (crash, crash.blamed_frame, crash.instruction, crash.verdict)
    assert tuple(map(type, parts)) == (
        crashtriage.Crash,
        crashtriage.Frame,
        crashtriage.Instruction,
        crashtriage.Verdict,
    )
    assert (crash.verdict.confidence, crash.blamed_frame.function) == ("confirmed", "ocr::Gemm(int)")


def test_an_unreadable_input_raises(tmp_path):
    with pytest.raises(crashtriage.InputError) as raised:
        crashtriage.analyze(tmp_path / "nowhere.txt")
    assert raised.value.path.endswith("nowhere.txt")
