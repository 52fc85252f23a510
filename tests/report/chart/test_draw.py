from dataclasses import replace
from xml.etree import ElementTree

import pytest

from permgl.report.chart import draw, svg
from permgl.report.chart.bars import Bar, Chart
from permgl.report.chart.names import shortened
from permgl.support import theme
from permgl.support.text import numbers

BAR = Bar("a", (0.1, 0.3, 0.2, 0.2), 4, interval=(0.12, 0.28))


def drawn(*bars, **more):
    chart = Chart("Title", "facts", bars, (-0.2, 0.3), **{"trials": True, **more})
    return ElementTree.fromstring(draw.render(chart, 500, 300))


def find(root, tag, **attributes):
    wanted = {(name.replace("_", "-"), value) for name, value in attributes.items()}
    return [node for node in root.iterfind(f".//{{*}}{tag}") if wanted <= set(node.attrib.items())]


def words(root):
    return [node.text for node in find(root, "text")]


def solid(bar):
    (node,) = find(drawn(bar), "rect", fill_opacity="0.9")
    return float(node.get("x")), float(node.get("width"))


def test_a_bar_grows_to_its_mean_as_trials_land():
    lengths = [solid(replace(BAR, landed=landed))[1] for landed in (1, 1.5, 2, 4)]
    assert [length / lengths[-1] for length in lengths] == pytest.approx(
        [0.125, 0.3125, 0.5, 1], abs=0.001
    )


def test_a_negative_bar_runs_left_from_the_same_zero():
    zero, length = solid(BAR)
    left, other = solid(replace(BAR, drops=(-0.2,) * 4))
    assert (left + other, other) == pytest.approx((zero, length), abs=0.02)


def test_each_landed_trial_has_a_dot():
    root = drawn(replace(BAR, landed=3))
    assert len(find(root, "circle")) == 3 and "3 of 4" in words(root)
    assert not find(drawn(BAR, trials=False), "circle")


def test_the_standard_error_shrinks_with_repeats_and_sigma_does_not():
    def lengths(repeats):
        root = drawn(Bar("a", (0.1, 0.3) * (repeats // 2), repeats))
        lines = find(root, "line", stroke=theme.MUTED)[0], find(root, "line", stroke=theme.TEXT)[0]
        return [float(line.get("x2")) - float(line.get("x1")) for line in lines]

    (sigma, error), (later_sigma, later_error) = lengths(10), lengths(82)
    assert later_sigma == pytest.approx(sigma)
    assert (later_error - 0.6) / (error - 0.6) == pytest.approx(1 / 3, abs=0.01)


def test_chance_is_grey_and_what_is_too_uncertain_never_reads_as_zero():
    tiny = Bar("a", (0.0001,), 1)
    chance = drawn(replace(tiny, indistinct=True), trials=False)
    assert find(chance, "rect", fill=theme.FAINT) and "0.000" in words(chance)
    unsized = drawn(replace(tiny, uncertain=True), trials=False)
    assert find(unsized, "rect", stroke_dasharray="3,2") and "0.000" not in words(unsized)
    assert "<0.001" in words(unsized)


@pytest.mark.parametrize("room", [80, 130, 200])
def test_long_names_stay_distinct(room):
    kinds = "average", "maximum", "minimum"
    names = tuple(f"customer_{k}_balance_{d}_days_rolling_mean" for k in kinds for d in range(120))
    names += tuple(f"{'x' * 60}{digit}{'y' * 40}" for digit in range(3))
    short = [shortened(name, names, room) for name in names]
    assert len(set(short)) == len(names) and max(map(svg.text_width, short)) <= room


def test_names_are_whole_where_there_is_room_and_a_long_rule_is_wrapped():
    name = "total_international_call_minutes_last_year"
    assert name in words(drawn(replace(BAR, name=name), trials=False))
    rule = " and ".join([f"{name} > 218"] * 3)
    assert rule in " ".join(words(drawn(replace(BAR, name=rule), trials=False, stacked=True)))


def test_a_long_note_keeps_clear_of_the_value():
    shown = words(drawn(replace(BAR, note="1.23456, " * 30)))
    assert any("…" in each and svg.text_width(each, 10.5) < 200 for each in shown)


def test_a_shortened_group_still_looks_like_one():
    names = "Gr_Liv_Area + TotRms_AbvGrd", "Garage_Cars"
    assert shortened(names[0], names, 120) == "Gr_Liv_Area + …"


@pytest.mark.parametrize(("name", "shown"), [("<b>&", "<b>&"), ("\x1b[2J", "\\x1b[2J")])
def test_names_stay_text(name, shown):
    assert shown in words(drawn(replace(BAR, name=name)))


def test_a_click_finds_the_row_under_it():
    chart = Chart("Title", "facts", (BAR,) * 500, (0, 0.3))
    where = draw.geometry(chart, 400, 300)
    assert 10 < where.room < 15
    assert draw.bar_at(chart, 400, 300, where.top + 2.5 * where.row) == 2
    assert draw.bar_at(chart, 400, 300, 2) is None


def test_eliding_keeps_both_ends_within_the_room():
    short = svg.elide("sensor_reading_number_0042", 100)
    assert short.startswith("sensor") and short.endswith("42") and svg.text_width(short) <= 100


@pytest.mark.parametrize(
    ("low", "high", "labels"),
    [
        (-0.11, 0.21, ["−0.1", "0", "0.1", "0.2"]),
        (1.7e9, 1.7e9 + 500, ["1,700,000,000", "1,700,000,200", "1,700,000,400"]),
        (0, 3e-9, ["0", "1e−09", "2e−09", "3e−09"]),
    ],
)
def test_ticks_are_round_and_distinct(low, high, labels):
    assert [label for _, label in numbers.ticks(low, high, 4)] == labels


def test_teal_and_red_differ_in_lightness():
    def luminance(colour):
        return sum(
            w * c**2.2 for w, c in zip((0.2126, 0.7152, 0.0722), theme.rgb(colour), strict=True)
        )

    assert luminance(theme.TEAL) > 2 * luminance(theme.RED)


def test_a_narrow_chart_gives_up_the_moves_before_the_names():
    bar = replace(BAR, name="black", verdict="helps", move="0.012")
    key = (("moves", "moves: how far"), ("trend", "which way"))
    chart = Chart("Title", "", (bar,), (0, 0.3), key=key, verdicts=True, widest_move="0.012")
    narrow, wide = (words(ElementTree.fromstring(draw.render(chart, w, 200))) for w in (300, 500))
    assert {"black", "helps"} <= set(narrow)
    assert {"0.012", "moves: how far"} <= set(wide) - set(narrow)


def test_a_long_entry_of_the_key_is_wrapped_whole():
    entry = "predicted probability that deny = yes, from low values to high"
    chart = Chart("", "", (), key=(("trend", entry),), stacked=True)
    lines = words(ElementTree.fromstring(draw.render(chart, draw.NARROW, 200)))
    assert len(lines) == 2 and " ".join(lines) == entry
