import crnlang
from crnlang import hmm, plot


def named(panel):
    return [text.get_text() for text in panel.get_legend().get_texts()]


def test_a_scan_keeps_a_family_apart_from_lone_quantities():
    result = crnlang.scan(crnlang.load("polymer"), {"M": [5, 10]}, until=1)
    lone, family = plot.plot_scan(result).axes
    assert named(lone) == ["M", "mass", "mean_length"]
    assert list(lone.lines[2].get_ydata()) == list(result["mean_length"])
    assert (family.get_ylabel(), len(family.lines)) == ("P", 50)


def test_time_courses_of_a_scan_show_lone_quantities_first():
    result = crnlang.scan(crnlang.load("polymer"), {"M": [5, 10]}, until=1, points=3)
    assert [panel.get_ylabel() for panel in plot.plot_scan(result).axes[:4]] == ["M", "mass", "mean_length", "P[1]"]


def test_the_emissions_of_two_dice_can_be_told_apart():
    fit = hmm.learn(["1234566"], hmm.HMM.random(2, list("123456")), "classical", iterations=2)
    emissions = plot.plot_learning([fit]).axes[-1]
    assert len(named(emissions)) == len({(line.get_color(), line.get_linestyle()) for line in emissions.lines}) == 12
