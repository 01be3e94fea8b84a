from matrec_dist.api.comparison import paired
from matrec_dist.report.results import SplitRow


def table(*results):
    return [SplitRow("photo", truth, 0, "test", file, label, int(truth == label), 1) for file, truth, label in results]


def test_regions_of_one_file_are_compared_each_with_its_own_label():
    first = table(("1", "wood", "wood"), ("1", "steel", "steel"), ("2", "wood", "wood"))
    second = table(("1", "steel", "wood"), ("1", "wood", "wood"), ("2", "wood", "wood"))
    old, new = paired([first, second])
    assert (old["accuracy"], new["accuracy"], new["n_test"], new["lost"]) == (1, 2 / 3, 3, 1)


def test_a_mended_label_counts_for_both_runs():
    old, new = paired([table(("1", "wood", "wood")), table(("1", "steel", "steel"))])
    assert (old["accuracy"], new["accuracy"]) == (0, 1)


def test_a_handful_of_photos_cannot_show_that_a_run_is_better():
    def gain(count):
        wrong, right = (table(*((str(n), "wood", label) for n in range(count))) for label in ("steel", "wood"))
        return paired([wrong, right])[1]

    assert [gain(count)["low"] for count in (1, 5, 6)] == [0, 0, 1]
