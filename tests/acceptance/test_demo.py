import runpy
from pathlib import Path

DEMO = Path(__file__).resolve().parents[2] / "examples" / "demo.py"


def test_the_demo_finds_snapline_at_the_optimum_and_sees_an_early_stop(capsys):
    runpy.run_path(str(DEMO), run_name="__main__")
    lines = capsys.readouterr().out.splitlines()
    ours = [line for line in lines if " snapline  " in line]
    assert len(ours) == 3
    assert all("< 1e-12" in line for line in ours), ours
    assert "%" in next(line for line in lines if "scikit-learn" in line)
