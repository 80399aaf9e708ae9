import pytest
from foice_eval.cli.arguments import parser


def parsed(line):
    return vars(parser().parse_args(line.split()))


def test_a_repeated_list_grows(capsys):
    options = parsed("study d --data x --out o --on a --on b,a --seed 0 --seeds 1")
    assert (options["on"], options["seeds"], capsys.readouterr().err) == (["a", "b"], [0, 1], "")


@pytest.mark.parametrize(
    ("repeated", "name", "last"),
    [("--seed 1 --seed 2", "seed", 2), ("--splits 1,0,0 --splits 0.5,0.5,0", "splits", [0.5, 0.5, 0])],
)
def test_a_repeated_value_is_never_dropped_silently(capsys, repeated, name, last):
    assert parsed(f"build s --out o {repeated}")[name] == last
    assert f"--{name} is given more than once" in capsys.readouterr().err
