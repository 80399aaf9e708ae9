import numpy as np
import pytest
from matplotlib import pyplot
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from scipy.special import ndtr
from simulation import run_of_means, selected_run, study_of_means

from foice_eer_metric import InputError
from foice_eval.report.charts import all_charts, snr_sweep
from foice_eval.report.colours import LIGHT, detector_colours

APART, NEAR = {"real": -3, "fake": 3}, {"real": -0.5, "fake": 0.5}


def drawn(panel):
    panel.draw(axes := Figure().add_subplot())
    return axes


def test_a_plot_is_drawn_on_the_users_axes_and_its_det_curve_meets_the_eer():
    run, axes = run_of_means({"a": {"clean": NEAR}, "_b": {"clean": APART}}), Figure().add_subplot()
    assert run.plot("det", axes) is axes and len(axes.get_legend().get_texts()) == 2
    x, y = axes.lines[0].get_data()
    assert ndtr(x[np.argmin(abs(x - y))]) == pytest.approx(0.25, abs=0.01)
    widths = [bar.get_width() for bar in run.plot("overview", Figure().add_subplot()).patches]
    assert max(widths) == 25 and pyplot.get_fignums() == []


def test_without_axes_a_plot_makes_its_own_and_an_unknown_one_is_refused():
    run = run_of_means({"d": {"clean": NEAR}})
    axes = run.plot("overview")
    assert pyplot.get_fignums() == [axes.figure.number]
    pyplot.close("all")
    with pytest.raises(InputError, match="det, distributions, overview"):
        run.plot("roc")


def test_a_colour_means_one_method_in_every_chart_of_every_study():
    def study(*methods):
        means = {"base": {"real": -1, "target": -1, "other": 1}}
        means |= {name: {"real": -1, "target": 0.5, "other": 0.2} for name in methods}
        return study_of_means({name: {"clean": own} for name, own in means.items()})

    run = study("recalibrated", "expert", "plain")
    colours = {name: LIGHT[colour] for name, colour in detector_colours(run).items()}
    assert len(set(colours.values())) == 4
    assert LIGHT[detector_colours(study("plain"))["plain"]] == colours["plain"]
    charts = {chart.name: chart.panels for chart in all_charts(run)}
    for panel in (*charts["det"], *charts["det-by-generator"]):
        handles, names = drawn(panel).get_legend_handles_labels()
        assert {name: line.get_color() for name, line in zip(names, handles, strict=True)} == colours
    for panel in charts["distributions"]:
        assert to_hex(drawn(panel).patches[1].get_facecolor()) == colours[panel.caption]
    for panel in charts["eer-by-generator"]:
        assert {line.get_color() for line in drawn(panel).lines} == {colours[panel.caption]}
    axes = drawn(charts["overview"][0])
    for name, bar in zip(axes.get_yticklabels(), axes.patches[1::2], strict=True):
        assert to_hex(bar.get_facecolor()) == colours[name.get_text()]


def test_the_overview_marks_seen_generators():
    run = run_of_means({"d": {"clean": NEAR | {"known": 3}}})
    run = selected_run(run.scores, run.thresholds, {"detectors": {"d": {"generators_seen": ["known"]}}}, {})
    names = run.plot("overview", Figure().add_subplot()).get_yticklabels()
    assert [each.get_text() for each in names] == ["fake", "known (seen)"]


def test_a_sweep_is_drawn_against_snr():
    run = run_of_means({"d": {"noisy-20": APART, "noisy-0": NEAR}})
    conditions = {f"noisy-{snr}": {"kind": "noisy", "snr_db": snr} for snr in (20, 0)}
    run = selected_run(
        run.scores, run.thresholds, {"datasets": [{"name": "data", "conditions": conditions}]}, {}
    )
    (panel,) = snr_sweep(run).panels
    assert drawn(panel).lines[0].get_xydata().tolist() == [[0, 25], [20, 0]]
