from rich.console import Console

from gridwright.formats.result import KernelResult, Launch, Result
from gridwright.output.tuning import show_result


def shown(count, tmp_path):
    reasons = (f"with {n} × (16,4) it changed the output (sum {n}, not 0)" for n in range(count))
    kernels = tuple(
        KernelResult(name=f"k{n}", group=n, before=Launch(1, 64), reason=reason)
        for n, reason in enumerate(reasons)
    )
    result = Result(verdict="no-gain", speedup=1, interval=(1, 1), starts=9, kernels=kernels)
    out = Console(record=True, width=200)
    show_result(out, result, tmp_path)
    return out.export_text()


def test_a_few_reasons_are_given_in_full(tmp_path):
    assert "k2: with 2 × (16,4) it changed the output (sum 2, not 0)" in shown(3, tmp_path)


def test_many_reasons_of_one_kind_share_a_line(tmp_path):
    text = shown(40, tmp_path)
    assert text.count("with another size it changed") == text.count("changed") == 1
    assert "result.json" in text
